"""Mistakes in which shards the scheduler acts on, and which stores it picks."""

from collections.abc import Iterator
from dataclasses import replace

from wireproof_protos.pb import prophet_metapb as metapb
from wireproof_reference.prophet.defects.registry import defect
from wireproof_reference.prophet.rules import Rule
from wireproof_reference.prophet.scheduling.checker import Checker, Proposal
from wireproof_reference.prophet.scheduling.fit import Fit
from wireproof_reference.prophet.scheduling.health import Health
from wireproof_reference.prophet.scheduling.operators import Operator
from wireproof_reference.prophet.scheduling.selection import Selection
from wireproof_reference.prophet.scheduling.steps import Transfer
from wireproof_reference.prophet.shards import Replica, Shard
from wireproof_reference.prophet.stores import Store


@defect("down-on-report-alone", "PRO-SCH-014")
class DownOnReportAlone(Checker):
    """Replaces a replica that its leader reports as down, although its store is still heard from."""

    def down_at(self, shard: Shard, replica: Replica) -> float | None:
        return None if super().down_at(shard, replica) is None else 0.0


@defect("ignores-busy-flag", "PRO-SCH-009")
class IgnoresBusyFlag(Health):
    """Never reads isBusy."""

    def can_lead(self, store: Store) -> bool:
        return self.is_alive(store)


@defect("ignores-free-space", "PRO-SCH-010")
class IgnoresFreeSpace(Selection):
    """Picks among the live stores that meet a rule, however full they are."""

    def accepts(self, store: Store, rule: Rule) -> bool:
        return self._health.conditions[store.id].alive and rule.allows(store)


@defect("keeps-surplus-replicas", "PRO-SCH-011", slow=True)
class KeepsSurplusReplicas(Checker):
    """Looks at each rule's replicas, and never at those that no rule wants."""

    def proposals(self, shard: Shard, fit: Fit) -> Iterator[Proposal]:
        return super().proposals(shard, fit._replace(orphans=()))


@defect("prefers-newest-leader", "PRO-SCH-016")
class PrefersNewestLeader(Checker):
    """Hands every shard to its newest replica, although no rule asks for that."""

    def is_content(self, shard: Shard) -> bool:
        return False

    def proposals(self, shard: Shard, fit: Fit) -> Iterator[Proposal]:
        yield from super().proposals(shard, fit)
        if (newest := max(shard.replicas)).id != shard.leader.id and newest.role == metapb.Voter:
            yield self._operator("fix leader role", shard, [Transfer(newest)])


@defect("repairs-destroying-shards", "PRO-SCH-017")
class RepairsDestroyingShards(Checker):
    """Compares a shard with its rules without looking at its state."""

    def proposals(self, shard: Shard, fit: Fit) -> Iterator[Proposal]:
        running = replace(shard, state=metapb.Running)
        for proposal in super().proposals(running, self._fitter.fit(running)):
            yield replace(proposal, shard=shard) if isinstance(proposal, Operator) else proposal
