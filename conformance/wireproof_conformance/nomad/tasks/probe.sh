# The task that wireproof runs. It needs a POSIX shell and no other program. It takes orders from one FIFO in its
# folder and answers on another, and it ends when nobody holds the first any longer.

say() { echo "$@" >&4; }

# Opening a FIFO both ways first keeps the open from blocking if wireproof is gone.
attach() { exec 5<>"$1/orders" 3<"$1/orders" 5<&- 5<>"$1/reports" 4>"$1/reports" 5<&-; }

cores() {
    while read -r key value; do
        [ "$key" != Cpus_allowed_list: ] || echo "$value"
    done </proc/self/status
}

# That of its memory cgroup, and of each one above that it can see.
memory_limits() {
    while IFS=: read -r _ kinds path; do
        while [ -z "$kinds" ] || [ "$kinds" = memory ]; do
            for file in "/sys/fs/cgroup$path/memory.max" "/sys/fs/cgroup/memory$path/memory.limit_in_bytes"; do
                read -r value <"$file" && printf '%s ' "$value"
            done
            [ -n "$path" ] || break
            path=${path%/*}
        done
    done </proc/self/cgroup
}

serve() {
    attach "$1"
    stubborn=
    for name in HUP USR1 USR2; do trap "woken=1; say signal $name" "$name"; done
    for name in TERM INT QUIT; do trap "woken=1; say signal $name; [ -n \"\$stubborn\" ] || exit 0" "$name"; done
    say up $$
    while woken=; do
        if ! read -r number order word <&3; then
            [ -n "$woken" ] && continue
            exit 0
        fi
        answer=
        case $order in
        exit) exit "$word" ;;
        resist) stubborn=1 ;;
        # In a subshell, since writing to a log that nobody reads is fatal.
        print) (echo "$word-stdout") ; (echo "$word-stderr" >&2) ;;
        variable) answer=$WIREPROOF_VARIABLE ;;
        directory) answer=$NOMAD_ALLOC_DIR ;;
        devices) answer=$WIREPROOF_VISIBLE_DEVICES ;;
        place) answer=$PWD ;;
        cores) answer=$(cores 2>/dev/null) ;;
        memory) answer=$(memory_limits 2>/dev/null) ;;
        fork) serve child & ;;
        esac
        say answer "$number" "$answer"
    done
}

serve .
