"""Mistakes that show only after a restart."""

from wireproof_reference.core import Tables
from wireproof_reference.prophet import creation, destroying, group_rules, ids, jobs, rules, shards
from wireproof_reference.prophet.core import ProphetCore
from wireproof_reference.prophet.defects.registry import defect
from wireproof_reference.prophet.shards import Shard, Shards


class _Forgetful(ProphetCore):
    forgotten: tuple[str, ...]

    def lead(self, durable: Tables) -> None:
        super().lead({name: table for name, table in durable.items() if name not in self.forgotten})


@defect("ids-in-memory", "PRO-PER-001")
class IdsInMemory(_Forgetful):
    """Starts counting ids afresh in each process."""

    forgotten = (ids.TABLE,)


@defect("saves-only-new-shards", "PRO-PER-002")
class SavesOnlyNewShards(Shards):
    """Saves a shard when it first reports, and never again."""

    def save(self, shard: Shard, old: Shard | None) -> None:
        if not old:
            super().save(shard, old)


@defect("destroyed-ids-in-memory", "PRO-PER-003")
class DestroyedIdsInMemory(_Forgetful):
    """Forgets at a restart which shards were destroyed."""

    forgotten = (shards.DESTROYED_TABLE,)


@defect("waiting-shards-in-memory", "PRO-PER-003", slow=True)
class WaitingShardsInMemory(_Forgetful):
    """Forgets at a restart the shards that it has created and that have yet to report."""

    forgotten = (creation.TABLE,)


@defect("reports-in-memory", "PRO-PER-004")
class ReportsInMemory(destroying.Destroying):
    """Saves a destroying record when it is made and when it ends, but not the reports in between."""

    def _save(self, id_: int) -> None:
        if not any(self.records[id_].replicas.values()):
            super()._save(id_)


@defect("rules-in-memory", "PRO-PER-005")
class RulesInMemory(_Forgetful):
    """Forgets placement rules at a restart."""

    forgotten = (rules.TABLE,)


@defect("pool-progress-in-memory", "PRO-PER-006")
class PoolProgressInMemory(_Forgetful):
    """Resumes the pool after a restart, but not what it has handed out."""

    forgotten = (jobs.PROGRESS_TABLE, jobs.ALLOCATIONS_TABLE)


@defect("group-rules-in-memory", "PRO-PER-007")
class GroupRulesInMemory(_Forgetful):
    """Forgets schedule group rules at a restart."""

    forgotten = (group_rules.TABLE,)
