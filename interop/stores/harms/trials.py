"""The exercise that gives each defect its best chance to do harm."""

from interop.stores.harms import exercises as play
from interop.stores.harms.stage import Exercise

_DEFECTS_BY_EXERCISE = {
    play.start: """prefix-counts-itself dispatches-on-presence empty-keep-alive request-id-32-bits needs-bootstrap
        ids-from-zero ids-per-connection seq-from-one init-without-stores stats-event-without-payload
        event-leader-is-store learner-role-unset""",
    play.cut_frames: "one-read-one-frame",
    play.split: "destroys-retiring-shard",
    play.grow: """split-ids-not-reserved drops-store-details first-replica-leads misses-conf-change evicts-only-first
        inclusive-end-key eviction-destroys destroying-parent-evicts seq-counts-masked-events
        no-container-events split-reuses-parent empty-destroying-status forgets-remove-data bitmaps-32-bit
        commands-follow-heartbeats replica-ids-per-shard""",
    play.failover: "misses-leader-change",
    play.five_replicas: "split-assumes-three-replicas",
    play.restart_store: "init-leaders-are-stores",
    play.new_addresses: "ignores-store-updates",
    play.restart_prophet: "ids-in-memory saves-only-new-shards",
    play.drain_leader: "removes-the-leader transfer-names-store always-joint events-newest-first",
    play.drain_beside_a_crash: "removes-before-adding",
    play.drain_across_an_election: "sends-commands-once",
    play.half_open_connections: "first-registration-wins",
    play.deposed_leader: "ignores-term",
    play.leader_in_between: "forgets-term",
    play.late_parent: "epoch-either-higher last-report-wins",
    play.unreported_pieces: "unknown-counts-as-destroyed",
    play.split_while_down: "destroying-needs-record",
    play.return_after_a_split: "finish-not-recorded",
    play.lost_report: "destroys-split-parent counts-reports late-report-refused destroying-announces-removal",
    play.lost_record: "last-destroying-wins",
    play.restart_between_reports: "reports-in-memory",
    play.create: "create-drops-data no-initial-members batch-limit-off-by-one",
    play.group_128: "group-key-as-text",
    play.backlog: "drops-pipelined-requests",
    play.refusal: "closes-after-error",
    play.step_down: "rewords-not-leader keeps-watchers-as-follower",
    play.missed_announcement: "announces-once unique-ignores-waiting waiting-shards-in-memory",
    play.remove: "removal-not-flagged revives-destroyed",
    play.remove_while_down: "destroyed-ids-in-memory",
    play.pool: "pool-forgets-purpose create-job-starts-over pool-progress-in-memory",
    play.five_pools: "pools-share-one-batch",
    play.isolating_rule: "drops-isolation-level",
    play.rule_inside_a_shard: "splits-at-rule-boundaries",
    play.rule_across_a_restart: "rules-in-memory",
}

EXERCISES = {exercise.name: exercise for exercise in _DEFECTS_BY_EXERCISE}
TRIALS: dict[str, Exercise] = {
    defect: exercise for exercise, defects in _DEFECTS_BY_EXERCISE.items() for defect in defects.split()
}

HARMLESS = {
    "request-id-32-bits": "A client counts from 1, so it takes four billion calls. A missing reply does fail a call.",
    "drops-store-details": "No store reads the hash or the path. The addresses matter, as PRO-STO-002 shows.",
    "first-replica-leads": "The shard's next heartbeat puts the leader right.",
    "epoch-either-higher": "No store reports half of an epoch higher and half lower. PRO-HB-007 shows a stale report.",
    "last-report-wins": "Prophet still knows the parent by its id, and refuses its late report for that.",
    "evicts-only-first": "Stores never merge, so a new shard overlaps one old one at most.",
    "destroying-parent-evicts": "The pieces' next heartbeats bring them back, and running clients keep their routes.",
    "seq-counts-masked-events": "Stores ask for all events. A gap does stop them, as PRO-WAT-001 shows.",
    "events-newest-first": "It takes two changes of a shard within 0.1 s, and no later event to put the route right.",
    "forgets-remove-data": "Stores always send false, which is also what an absent field reads as.",
    "last-destroying-wins": "Every replica ends all the same. Only Prophet's record can stay.",
    "counts-reports": "The record is made only once every replica has committed the split.",
    "late-report-refused": "The next state check ends the replica.",
    "destroying-needs-record": "The replica learns of the split from its leader.",
    "bitmaps-32-bit": "Stores read that form too. It loses only ids above 2^32.",
    "commands-follow-heartbeats": "A store registers on the connection that carries its heartbeats.",
    "saves-only-new-shards": "The next heartbeat puts the record right.",
    "reports-in-memory": "The last replica ends all the same. Only Prophet's record stays.",
}
"""Why these defects do nothing that a store or its client shows."""
