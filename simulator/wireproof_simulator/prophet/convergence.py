"""The convergence invariants, judged on the stores' own state and on Prophet's view. They use nothing of the core."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, combinations
from typing import TYPE_CHECKING

from wireproof_simulator.kernel.world import Invariant, Violation
from wireproof_simulator.prophet.keys import show
from wireproof_simulator.prophet.rules import admits
from wireproof_simulator.prophet.section import Rule
from wireproof_simulator.prophet.service import Record
from wireproof_simulator.prophet.shard import DEMOTING, INCOMING, LEARNER, VOTER, Member, Shard, subject

if TYPE_CHECKING:
    from wireproof_simulator.prophet.cluster import Cluster
    from wireproof_simulator.prophet.group import Group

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

CONVERGENCE = (REPLICATED, RULES_MET, NO_JOINT, VIEW_AGREES, RETIRED_GONE)

CLEARLY_FREE = 0.3
"""A store with this share of its disk free could take a replica, by any sensible policy."""

Finding = tuple[Invariant, str]


class Convergence:
    def __init__(self, cluster: "Cluster") -> None:
        self.suspects: dict[int, None] = {}
        """The shards that were wrong when they were last looked at."""
        self._cluster = cluster
        self._stores = cluster.stores
        self._wanted = sum(rule.count for rule in cluster.rules)
        self._admitted: list[set[int]] = []
        self._open_places: list[set[str]] = []

    def violations(self) -> Iterator[Violation]:
        cluster, view = self._cluster, self._cluster.prophet.view()
        if view is None:
            yield Violation(VIEW_AGREES.name, "prophet", "no node of Prophet leads")
        self._survey_stores()
        earlier = dict(self.suspects)
        unknown = (id_ for id_ in view or () if not cluster.knows(id_))
        others = (id_ for id_ in chain(cluster.groups, cluster.dormant, unknown) if id_ not in earlier)
        for id_ in chain(earlier, others):
            if findings := self._judge(id_, view):
                self.suspects[id_] = None
                yield from (Violation(invariant.name, subject(id_), message) for invariant, message in findings)
            elif id_ in earlier:
                del self.suspects[id_]

    def _survey_stores(self) -> None:
        """Which stores each rule admits, and in which zones (or its widest label) one could take a replica."""
        self._admitted, self._open_places = [], []
        for rule in self._cluster.rules:
            stores = [store for store in self._stores.values() if admits(rule, store.labels)]
            roomy = [each for each in stores if each.uplink.rounds and each.available >= CLEARLY_FREE * each.capacity]
            self._admitted.append({store.id for store in stores})
            labels = rule.location_labels[:1]
            self._open_places.append({each.labels[key] for each in roomy if each.machine.running for key in labels})

    def _judge(self, id_: int, view: Mapping[int, Record] | None) -> list[Finding]:
        findings: list[Finding] = []
        group = self._cluster.groups.get(id_)
        shard, leader_id = None, 0
        if beat := self._cluster.dormant.get(id_):
            shard, leader_id = beat.shard, beat.leader.id
        elif group and group.is_running:
            leader = group.leader()
            shard, leader_id = group.latest, leader.me.id if leader else 0
            findings += [(REPLICATED, problem) for problem in self._replication(group)][:1]
        elif group:
            findings += [(RETIRED_GONE, problem) for problem in self._remains(group)][:1]
        if shard:
            roles = [member.role for member in shard.members]
            if INCOMING in roles or DEMOTING in roles:
                findings.append((NO_JOINT, f"it is still joint: {shard.describe()}"))
            elif len(roles) < self._wanted:
                if not findings:
                    findings.append((REPLICATED, f"it has {len(roles)} of {self._wanted} replicas"))
            elif not self._fits(0, shard.members, leader_id, shard.members):
                findings.append((RULES_MET, f"its replicas do not fit the rules: {shard.describe()}"))
        if view is not None and (problem := _disagreement(view.get(id_), shard, leader_id)):
            findings.append((VIEW_AGREES, problem))
        return findings

    def _replication(self, group: "Group") -> Iterator[str]:
        leader = group.leader()
        for id_, store, _ in group.latest.members:
            machine, replica = self._stores[store].machine, group.replicas.get(store)
            if not machine.running:
                yield f"replica {id_} is on {machine}, which is {'paused' if machine.up else 'down'}"
            elif leader and machine.side != leader.machine.side:
                yield f"replica {id_} is on {machine}, which is cut off from the leader"
            elif not replica or replica.me.id != id_ or replica.commit < group.index:
                yield f"replica {id_} on {machine} has not caught up"
        if not leader:
            yield "it has no leader"

    def _remains(self, group: "Group") -> Iterator[str]:
        for replica in group.replicas.values():
            if replica.shard and replica.machine.running and replica.store.uplink.rounds:
                yield f"replica {replica.me.id} is still on {replica.machine}"

    def _fits(self, position: int, left: Sequence[Member], leader: int, members: Sequence[Member]) -> bool:
        """Whether the rules from `position` on can share out exactly these replicas."""
        rules = self._cluster.rules
        if position == len(rules):
            return not left
        rule, admitted = rules[position], self._admitted[position]
        able = [member for member in left if member.store in admitted and _plays(member, rule.role, leader)]
        return any(
            self._are_apart(chosen, rule, self._open_places[position], members)
            and self._fits(position + 1, [member for member in left if member not in chosen], leader, members)
            for chosen in combinations(able, rule.count)
        )

    def _are_apart(
        self, chosen: Sequence[Member], rule: Rule, open_places: set[str], members: Sequence[Member]
    ) -> bool:
        """None share what the rule isolates, or their widest label while a place with room holds no replica."""
        keys = rule.location_labels
        if not keys:
            return True
        labels = [self._stores[member.store].labels for member in chosen]
        if len({each[keys[0]] for each in labels}) == len(chosen):
            return True
        if rule.isolation_level in keys:
            isolated = keys[: keys.index(rule.isolation_level) + 1]
            if len({tuple(each[key] for key in isolated) for each in labels}) < len(chosen):
                return False
        return open_places <= {self._stores[member.store].labels[keys[0]] for member in members}


def _plays(member: Member, role: str, leader: int) -> bool:
    if role == "learner":
        return member.role == LEARNER
    return member.role == VOTER and (role == "voter" or not leader or (member.id == leader) == (role == "leader"))


def _disagreement(record: Record | None, shard: Shard | None, leader: int) -> str:
    """`shard` is None if no such shard runs."""
    if not (record and record.running):
        return "Prophet does not list it as running" if shard else ""
    if not shard:
        return f"Prophet still gives it the keys {show(record.shard.span)}"
    known = record.shard
    if known.start != shard.start or known.end != shard.end:
        return f"Prophet has the range {show(known.span)}, and the stores {show(shard.span)}"
    if known.epoch != shard.epoch or (known.members != shard.members and set(known.members) != set(shard.members)):
        return f"Prophet has {known.describe()}, and the stores {shard.describe()}"
    if leader and record.leader != leader:
        return f"Prophet takes {f'replica {record.leader}' if record.leader else 'nobody'} for the leader, not {leader}"
    return ""
