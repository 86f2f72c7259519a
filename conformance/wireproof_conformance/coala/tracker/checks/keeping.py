"""That what the tracker has acknowledged outlasts other writers, and the tracker's own death."""

import threading
import time
from collections.abc import Sequence

from wireproof_conformance.coala.calls import SILENCE, OpenCall
from wireproof_conformance.coala.metrics import close
from wireproof_conformance.coala.tracker.checks.writes import STORES, WRITES
from wireproof_conformance.coala.tracker.session import TrackerSession
from wireproof_conformance.coala.tracker.views import Views, cost, if_working, trusted_reads
from wireproof_conformance.engine import MUST, Failed, Inconclusive, NotRun, expect, requirement
from wireproof_conformance.engine.sockets import wait_for
from wireproof_conformance.engine.targets import StillListening
from wireproof_protos.errors import InputError
from wireproof_protos.pb import coala as pb

WRITERS = 8
"""Upstream's ten handler threads take them all at once."""
TASKS, MOST_ROUNDS, WRITING_SECONDS = 2, 250, 10.0
"""A race may lose only one write in hundreds."""


def _expect_kept(session: TrackerSession, reads: set[str], metrics: Sequence[pb.RoundMetric], when: str) -> None:
    """They are the rounds of one task."""
    totals = Views.of(session, metrics[0].task_id, len(metrics)).totals
    if not all(read in totals and close(totals[read], cost(*metrics), 2 * len(metrics)) for read in reads):
        raise Views(totals).failure(f"of {len(metrics)} acknowledged rounds, {when}", f"{cost(*metrics):g}")


def _clients_of(session: TrackerSession, task_id: str) -> list[str] | None:
    """Of round 0, unless client metrics cannot be read back."""
    rows = if_working(lambda: session.read_clients(task_id, 0))
    return sorted(row.client_id for row in rows.message.metrics) if rows else None


@requirement(
    "FL-TRK-023",
    MUST,
    "Round metrics written at the same time, to one task or several, are all acknowledged and kept.",
    needs=STORES,
    impact=WRITES,
    slow=True,
    last=True,
    consequence="Servers that share a tracker lose each other's metrics.",
)
def test_concurrent_writers(session: TrackerSession) -> None:
    reads, inventor = trusted_reads(session), session.inventor()
    tasks: dict[str, list[pb.RoundMetric]] = {session.new_task(): [] for _ in range(TASKS)}
    due = [inventor.round_metric(task_id, number) for number in range(MOST_ROUNDS) for task_id in tasks]
    ends = time.monotonic() + WRITING_SECONDS
    ended = threading.Semaphore(WRITERS)
    calls: list[OpenCall] = []
    for metric in due:
        ended.acquire()
        if len(calls) >= WRITERS and (
            time.monotonic() > ends or any(each.reply and not each.reply.ok for each in calls)
        ):
            break
        title = f"TrackRoundMetric for round {metric.round_id} of {metric.task_id}, beside others"
        request = pb.TrackRoundMetricRequest(round_metric=metric)
        # A tracker may take them one at a time.
        calls.append(
            session.caller.begin("TrackRoundMetric", request, title, WRITERS * session.run.timeout, ended.release)
        )
        tasks[metric.task_id].append(metric)
    wait_for(lambda: all(call.reply for call in calls), 2 * WRITERS * session.run.timeout)
    for call in calls:
        assert call.reply, "a call ends with its deadline"
        if call.reply.response.code in SILENCE:
            session.caller.require_alive()
        call.reply.expect(to=f"one of {WRITERS} TrackRoundMetric calls at once")
    for metrics in tasks.values():
        _expect_kept(session, reads, metrics, f"written {WRITERS} at a time")


@requirement(
    "FL-TRK-024",
    MUST,
    "Metrics answered SC_OK are still there after SIGKILL and a restart.",
    needs=STORES,
    impact=WRITES,
    launches=True,
    consequence="The results of finished experiments are lost.",
)
def test_metrics_outlast_a_crash(session: TrackerSession) -> None:
    reads, inventor, task_id = trusted_reads(session), session.inventor(), session.new_task()
    if_working(lambda: session.write_clients(*(inventor.client_metric(task_id, 0, name) for name in "ab")))
    clients = _clients_of(session, task_id)
    metrics = [inventor.round_metric(task_id, number) for number in range(4)]
    session.store_rounds(*metrics)
    try:
        session.restart()
    except StillListening as error:
        raise Inconclusive(f"The tracker could not be killed: {error}") from None
    except InputError as error:
        raise Failed("The tracker after SIGKILL", expected="it to start again", received=str(error)) from None
    session.run.transcript.note("the tracker was killed with SIGKILL, and started again")
    try:
        _expect_kept(session, reads, metrics, "after the restart")
    except Failed:
        if any("{dir}" in word for word in session.run.command.words):
            raise
        raise NotRun("The tracker kept nothing, but was given no folder.", option="{dir} in --exec") from None
    expect(_clients_of(session, task_id), "The clients of round 0 after the restart").to_be(clients)
