"""The convergence invariants, judged on the stores' own state and on Prophet's view. They use nothing of the core."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain, combinations

from pyroaring import BitMap64

from wireproof_simulator.kernel.world import Invariant, Violation
from wireproof_simulator.worlds.prophet.audit.placing import Placing
from wireproof_simulator.worlds.prophet.driver.service import Record
from wireproof_simulator.worlds.prophet.raft.keys import show
from wireproof_simulator.worlds.prophet.raft.shard import DEMOTING, INCOMING, LEARNER, VOTER, Member, Shard, subject
from wireproof_simulator.worlds.prophet.store.cluster import Cluster
from wireproof_simulator.worlds.prophet.store.group import Group

REPLICATED = Invariant(
    "fully-replicated", "Every shard has a leader and all its replicas, each in reach and up to date.", "convergence"
)
RULES_MET = Invariant(
    "rules-met", "Every shard's replicas fit the placement rules, with none left over.", "convergence"
)
NO_JOINT = Invariant("no-joint-state-left", "No shard is left in a joint state.", "convergence")
VIEW_AGREES = Invariant(
    "prophet-agrees", "Prophet's epochs, ranges, replicas and leaders are those of the stores.", "convergence"
)
RETIRED_GONE = Invariant(
    "retired-shards-gone", "No running store keeps a shard that has been split or merged away.", "convergence"
)
AT_REST = Invariant("stores-at-rest", "No replica and no leader moves once the time to settle is over.", "convergence")

CONVERGENCE = (REPLICATED, RULES_MET, NO_JOINT, VIEW_AGREES, RETIRED_GONE, AT_REST)

QUIET = 60.0
"""A move that is due begins within this time, once the store limit allows it. So does a split."""

Finding = tuple[Invariant, str]


class Convergence:
    def __init__(self, cluster: Cluster) -> None:
        self.suspects: dict[int, None] = {}
        """The shards that were wrong when they were last looked at."""
        self._cluster = cluster
        self._stores = cluster.stores
        self._placings: list[Placing] = []

    def quiet_at(self, written_at: float) -> float:
        """When it is clear that Prophet has finished balancing, if nothing more happens."""
        cluster = self._cluster
        if not cluster.section.balance:
            return 0.0
        last = min(max(cluster.commands.moved_at, cluster.stirred_at, written_at), cluster.simulation.deadline)
        return last + self.quiet_seconds

    @property
    def quiet_seconds(self) -> float:
        return QUIET + min(60 / self._cluster.section.store_limit, self._cluster.section.max_down_time)

    def violations(self) -> Iterator[Violation]:
        cluster, view = self._cluster, self._cluster.prophet.view()
        if view is None:
            yield Violation(VIEW_AGREES.name, "prophet", "no node of Prophet leads")
        if cluster.commands.moved_at > cluster.simulation.deadline:
            yield Violation(AT_REST.name, "prophet", "it is still moving replicas or leaders")
        self._placings = [Placing(rule, cluster.stores) for rule in cluster.rules]
        earlier = dict(self.suspects)
        for id_ in chain(earlier, self._others(earlier, view)):
            if findings := self._judge(id_, view):
                self.suspects[id_] = None
                yield from (Violation(invariant.name, subject(id_), message) for invariant, message in findings)
            elif id_ in earlier:
                del self.suspects[id_]

    def _others(self, known: Mapping[int, None], view: Mapping[int, Record] | None) -> Iterator[int]:
        """In rising order, all shards but the dormant ones that are plainly sound."""
        cluster, dormancy = self._cluster, self._cluster.dormancy
        plain = dormancy.calm_ids() & cluster.plainly_placed()
        # Where neither side has changed or even read a shard, both still stand for the same row of the seating.
        untouched = plain & dormancy.as_seated & cluster.prophet.unread()
        for id_ in (BitMap64(cluster.groups) | dormancy.ids | BitMap64(view or ())) - untouched - BitMap64(known):
            if view and id_ in plain:
                shard, term, leader, *_ = dormancy.beat(id_)
                if view.get(id_) == (shard, leader.id, True, term):
                    continue
            yield id_

    def _judge(self, id_: int, view: Mapping[int, Record] | None) -> list[Finding]:
        findings: list[Finding] = []
        group, name_of = self._cluster.group_unless_calm(id_), self._cluster.name_of
        shard, leader_id = None, 0
        if id_ in self._cluster.dormancy.ids:
            beat = self._cluster.dormancy.beat(id_)
            shard, leader_id = beat.shard, beat.leader.id
        elif group and group.is_running:
            leader = group.leader()
            shard, leader_id = group.latest, leader.me.id if leader else 0
            findings += [(REPLICATED, problem) for problem in self._replication(group)][:1]
        elif group:
            findings += [(RETIRED_GONE, problem) for problem in self._remains(group)][:1]
        if shard:
            roles, wanted = [member.role for member in shard.members], sum(rule.count for rule in self._cluster.rules)
            if INCOMING in roles or DEMOTING in roles:
                findings.append((NO_JOINT, f"it is still joint: {shard.describe(name_of)}"))
            elif len(roles) < wanted:
                if not findings:
                    findings.append((REPLICATED, f"it has {len(roles)} of {wanted} replicas"))
            elif not self._fits(0, shard.members, leader_id, shard.members):
                findings.append((RULES_MET, f"its replicas do not fit the rules: {shard.describe(name_of)}"))
        if view is not None and (problem := _disagreement(view.get(id_), shard, leader_id, name_of)):
            findings.append((VIEW_AGREES, problem))
        return findings

    def _replication(self, group: Group) -> Iterator[str]:
        leader = group.leader()
        for id_, store, _ in group.latest.members:
            machine, replica = self._stores[store].machine, group.replicas.get(store)
            if not machine.running:
                yield f"replica {id_} is on {machine}, which is {'paused' if machine.up else 'down'}"
            elif leader and not machine.is_linked_with(leader.machine):
                yield f"replica {id_} is on {machine}, which is cut off from the leader"
            elif not replica or replica.me.id != id_ or replica.commit < group.index:
                yield f"replica {id_} on {machine} has not caught up"
        if not leader:
            yield "it has no leader"

    def _remains(self, group: Group) -> Iterator[str]:
        for replica in group.replicas.values():
            if replica.shard and replica.machine.running and replica.store.uplink.rounds:
                yield f"replica {replica.me.id} is still on {replica.machine}"

    def _fits(self, position: int, left: Sequence[Member], leader: int, members: Sequence[Member]) -> bool:
        """Whether the rules from `position` on can share out exactly these replicas."""
        rules = self._cluster.rules
        if position == len(rules):
            return not left
        rule, placing = rules[position], self._placings[position]
        able = [member for member in left if member.store in placing.admitted and _plays(member, rule.role, leader)]
        return any(
            placing.are_apart(chosen, members)
            and self._fits(position + 1, [member for member in left if member not in chosen], leader, members)
            for chosen in combinations(able, rule.count)
        )


def _plays(member: Member, role: str, leader: int) -> bool:
    if role == "learner":
        return member.role == LEARNER
    return member.role == VOTER and (role == "voter" or not leader or (member.id == leader) == (role == "leader"))


def _disagreement(record: Record | None, shard: Shard | None, leader: int, name_of: Callable[[int], str]) -> str:
    """`shard` is None if no such shard runs."""
    if not (record and record.running):
        return "Prophet does not list it as running" if shard else ""
    if not shard:
        return f"Prophet still gives it the keys {show(record.shard.span)}"
    known = record.shard
    if known.start != shard.start or known.end != shard.end:
        return f"Prophet has the range {show(known.span)}, and the stores {show(shard.span)}"
    if known.epoch != shard.epoch or (known.members != shard.members and set(known.members) != set(shard.members)):
        return f"Prophet has {known.describe(name_of)}, and the stores {shard.describe(name_of)}"
    if leader and record.leader != leader:
        return f"Prophet takes {f'replica {record.leader}' if record.leader else 'nobody'} for the leader, not {leader}"
    return ""
