"""Mistakes about jobs and the shard pool."""

from wireproof_protos.pb import prophet_meta as meta
from wireproof_protos.pb import prophet_metapb as metapb
from wireproof_protos.prophet import MAX_BATCH
from wireproof_reference.prophet.context import Refused
from wireproof_reference.prophet.defects.registry import defect
from wireproof_reference.prophet.jobs import Jobs


@defect("pool-forgets-purpose", "PRO-JOB-005")
class PoolForgetsPurpose(Jobs):
    """Hands out another shard when a purpose is asked for again."""

    def allocate(self, group: int, purpose: bytes) -> meta.AllocatedShard | None:
        self._allocations.clear()
        return super().allocate(group, purpose)


@defect("ignores-unknown-jobs", "PRO-JOB-001")
class IgnoresUnknownJobs(Jobs):
    """Does nothing, successfully, for a type of job that it has no processor for."""

    def execute(self, job: metapb.Job, data: bytes) -> bytes:
        return super().execute(job, data) if job.type == metapb.CreateResourcePool else b""


@defect("create-job-starts-over", "PRO-JOB-002")
class CreateJobStartsOver(Jobs):
    """Starts the pool anew at every CreateJob, without the purposes that it has served."""

    def create(self, job: metapb.Job) -> None:
        self.remove(job)
        self._allocations.clear()
        super().create(job)


@defect("removed-job-runs-on", "PRO-JOB-003")
class RemovedJobRunsOn(Jobs):
    """Deletes a job from its storage, and does not stop it."""

    def remove(self, job: metapb.Job) -> None:
        pools = self._pools
        super().remove(job)
        self._pools = pools


@defect("empty-pool-is-an-error", "PRO-JOB-006")
class EmptyPoolIsAnError(Jobs):
    """Refuses an allocation when no shard is ready."""

    def allocate(self, group: int, purpose: bytes) -> meta.AllocatedShard | None:
        if allocated := super().allocate(group, purpose):
            return allocated
        raise Refused("the pool is empty")


@defect("pools-share-one-batch", "PRO-JOB-007", slow=True)
class PoolsShareOneBatch(Jobs):
    """Asks for a shard of every pool in one batch, which is refused when there are too many, as MatrixCube does."""

    def _top_up(self) -> None:
        progress, pools = self._progress, self._pools or {}
        short = [id_ for id_, pool in pools.items() if progress[id_].created < progress[id_].allocated + pool.capacity]
        if len(short) <= MAX_BATCH:
            super()._top_up()
