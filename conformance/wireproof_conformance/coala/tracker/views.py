"""What a tracker has stored, seen through whichever of its reads work. Upstream's only give the times."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass

from wireproof_conformance.coala.calls import Reply
from wireproof_conformance.coala.metrics import close
from wireproof_conformance.coala.tracker.session import TrackerSession
from wireproof_conformance.engine import Failed, NotRun
from wireproof_protos.pb import coala as pb


def cost(*metrics: pb.RoundMetric) -> float:
    return sum(metric.train_time + metric.test_time for metric in metrics)


def if_working(read: Callable[[], Reply]) -> Reply | None:
    with contextlib.suppress(NotRun):
        if (reply := read()).ok:
            return reply
    return None


@dataclass(frozen=True)
class Views:
    """Of a task whose rounds count from 0."""

    totals: dict[str, float]
    """train_time + test_time over its rows, by the read that said so."""

    @classmethod
    def of(cls, session: TrackerSession, task_id: str, rounds: int = 1) -> "Views":
        totals = {}
        if rows := if_working(lambda: session.read_rounds(task_id)):
            totals["GetRoundMetrics"] = cost(*rows.message.metrics)
        times = if_working(lambda: session.read_times(task_id, rounds=rounds, interval=rounds))
        if times and times.message.train_test_times:
            totals["GetRoundTrainTestTime"] = times.message.train_test_times[-1].time
        if not totals:
            raise NotRun("No read of round metrics works.", blocked_by="FL-TRK-005")
        session.run.remark = f"Seen through {' and '.join(totals)}."
        return cls(totals)

    def showing(self, *allowed: pb.RoundMetric) -> list[str]:
        """The reads that show exactly one of these."""
        return [read for read, total in self.totals.items() if any(close(total, cost(m), terms=2) for m in allowed)]

    def failure(self, subject: str, expected: str) -> Failed:
        received = " and ".join(f"{total:g} from {read}" for read, total in self.totals.items())
        return Failed(f"train_time + test_time {subject}", expected=expected, received=received)


def trusted_reads(session: TrackerSession) -> set[str]:
    """The reads that show a lone row rightly, so that what they show next is due to what the check did."""
    metric = session.inventor().round_metric(session.new_task(), 0)
    session.store_rounds(metric)
    views = Views.of(session, metric.task_id)
    if not (reads := views.showing(metric)):
        raise session.run.blame("FL-TRK-004", views.failure("of a task with one round", f"{cost(metric):g}"))
    return set(reads)
