"""The exercise that gives each defect its best chance to do harm."""

from interop.stores.harms.exercises import applications, late_reports, life, moves, parents, rules
from interop.stores.harms.stage import Exercise

_DEFECTS_BY_EXERCISE = {
    life.start: """prefix-counts-itself dispatches-on-presence empty-keep-alive request-id-32-bits needs-bootstrap
        ids-from-zero ids-per-connection seq-from-one init-without-stores stats-event-without-payload
        event-leader-is-store learner-role-unset""",
    life.cut_frames: "one-read-one-frame",
    life.split: "destroys-retiring-shard",
    life.grow: """split-ids-not-reserved drops-store-details first-replica-leads misses-conf-change evicts-only-first
        inclusive-end-key eviction-destroys destroying-parent-evicts seq-counts-masked-events
        no-container-events split-reuses-parent empty-destroying-status forgets-remove-data bitmaps-32-bit
        commands-follow-heartbeats replica-ids-per-shard""",
    life.failover: "misses-leader-change",
    life.five_replicas: "split-assumes-three-replicas",
    life.restart_store: "init-leaders-are-stores",
    life.new_addresses: "ignores-store-updates",
    life.restart_prophet: "ids-in-memory saves-only-new-shards",
    moves.drain_leader: "removes-the-leader transfer-names-store always-joint events-newest-first",
    moves.drain_beside_a_crash: "removes-before-adding",
    moves.drain_across_an_election: "sends-commands-once",
    moves.half_open_connections: "first-registration-wins",
    late_reports.deposed_leader: "ignores-term",
    late_reports.leader_in_between: "forgets-term",
    late_reports.late_parent: "epoch-either-higher last-report-wins",
    late_reports.unreported_pieces: "unknown-counts-as-destroyed",
    late_reports.split_while_down: "destroying-needs-record",
    late_reports.return_after_a_split: "finish-not-recorded",
    parents.lost_report: "destroys-split-parent counts-reports late-report-refused destroying-announces-removal",
    parents.lost_record: "last-destroying-wins",
    parents.restart_between_reports: "reports-in-memory",
    applications.create: "create-drops-data no-initial-members batch-limit-off-by-one",
    applications.group_128: "group-key-as-text",
    applications.backlog: "drops-pipelined-requests",
    applications.refusal: "closes-after-error",
    applications.step_down: "rewords-not-leader keeps-watchers-as-follower",
    applications.missed_announcement: "announces-once unique-ignores-waiting waiting-shards-in-memory",
    applications.remove: "removal-not-flagged revives-destroyed",
    applications.remove_while_down: "destroyed-ids-in-memory",
    applications.pool: "pool-forgets-purpose create-job-starts-over pool-progress-in-memory",
    applications.five_pools: "pools-share-one-batch",
    rules.isolating_rule: "drops-isolation-level",
    rules.rule_inside_a_shard: "splits-at-rule-boundaries",
    rules.rule_across_a_restart: "rules-in-memory",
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
