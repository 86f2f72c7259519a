"""What the server tells its tracker."""

import json

from wireproof_conformance.coala.metrics import close, differing_fields, expect_fields
from wireproof_conformance.coala.server.checks.marks import has_own_run, reads_a_run
from wireproof_conformance.coala.server.checks.testing import PROCEEDS, client_tests
from wireproof_conformance.coala.server.knowledge import (
    CLIENT_TRACK,
    IN_CLIENT,
    SERVER_TRACK,
    TEST_EVERY,
    TEST_METHOD,
    TEST_MODE,
)
from wireproof_conformance.coala.server.session import ServerSession
from wireproof_conformance.coala.server.training import Training
from wireproof_conformance.coala.server.uploads import Habits
from wireproof_conformance.engine import MUST, SHOULD, Failed, NotRun, Unsupported, expect
from wireproof_protos.pb import coala as pb

SIZES = ("train_upload_size", "train_download_size", "test_upload_size", "test_download_size")


def _require_tracking(session: ServerSession) -> None:
    untracked = session.knowledge.stated.get(SERVER_TRACK) is False and not session.profiles.variable
    if not session.options.tracker_addr and not untracked:
        raise NotRun("wireproof has to be the server's tracker.", option="--tracker-addr")
    session.require({SERVER_TRACK: True})


def _untested(session: ServerSession, training: Training) -> list[int]:
    every, last = session.knowledge.get(TEST_EVERY) or 1, len(training.trainings) - 1
    return [number for number in range(last + training.stopped) if (number + 1) % every]


def _expect_round_ids(session: ServerSession, training: Training, subject: str) -> None:
    """A round without a test may be missing: that is for FL-REP-005."""
    optional = {-1, *(training.trainings[number].round_id for number in _untested(session, training))}
    due = [[phase.operations[0].request.config.task_id, phase.round_id] for phase in training.trainings]
    reported = [[metric.task_id, metric.round_id] for metric in training.reports.rounds]
    wanted = [key for key in due if key[1] not in optional or key in reported]
    expect([key for key in reported if key[1] != -1], subject, training.exchange).to_be(wanted)


def _round_metrics(session: ServerSession) -> dict[int, pb.RoundMetric]:
    """By round number. Taken in order if each round has one, so that wrong ids fail FL-REP-002 alone."""
    training = session.survey.completed()
    reported = [metric for metric in training.reports.rounds if metric.round_id != -1]
    if len(reported) == len(training.trainings):
        return dict(enumerate(reported))
    with session.judging("FL-REP-002"):
        _expect_round_ids(session, training, "The task and round ids of the round metrics")
    numbers = {phase.round_id: phase.round_number for phase in training.trainings}
    return {numbers[metric.round_id]: metric for metric in reported}


def _client_metrics(session: ServerSession, training: Training, number: int) -> list[pb.ClientMetric]:
    """The last that each client uploaded in that round."""
    uploads = [upload for phase in training.phases if phase.round_number == number for upload in phase.uploads]
    latest = {upload.header.client_id: upload.header.content.metric for upload in uploads}
    if not all(metric.client_id for metric in latest.values()):
        failure = Failed("config.track", expected="true", received="false", exchange=training.phases[0].exchange)
        raise session.run.blame("FL-OPS-004", failure)
    return list(latest.values())


@reads_a_run(
    "FL-REP-001",
    SHOULD,
    "A tracking server registers its task, with JSON configuration, before any round metric.",
    consequence="The tracker holds metrics for a task whose configuration is unknown.",
)
def test_task_is_registered_first(session: ServerSession) -> None:
    _require_tracking(session)
    training = session.survey.started()
    if not training.reports.requests:
        session.survey.completed()
    calls = [request.DESCRIPTOR.name.removesuffix("Request") for request in training.reports.requests]
    expect(calls[:1], "The first call to the tracker", training.exchange).to_be(["TrackTaskMetric"])
    task, first = training.reports.tasks[0], training.phases[0]
    expect(task.task_id, "The task's id", first.exchange).to_be(first.operations[0].request.config.task_id)
    try:
        json.loads(task.configuration)
    except (ValueError, RecursionError):
        expect(task.configuration, "The task's configuration", first.exchange).to(False, "JSON")


@has_own_run(
    "FL-REP-002",
    MUST,
    "A tracking server sends one round metric per round, with the task and round ids of that round's operations.",
    last=True,
    consequence="Rounds are missing at the tracker, or cannot be matched with their clients' metrics.",
)
def test_each_round_is_reported(session: ServerSession) -> None:
    _require_tracking(session)
    _expect_round_ids(session, session.survey.completed(), "The task and round ids of the round metrics")
    with session.stage() as stage:
        for _ in range(2):
            training = session.begin(stage)
            session.survey.expect_same_ending(training)
            session.await_reports(training)
            _expect_round_ids(session, training, "The task and round ids of the round metrics of a later run")


@has_own_run(
    "FL-REP-003",
    MUST,
    "A tracking server forwards each client's uploaded metric to the tracker, and the run goes on.",
    last=True,
    consequence="Clients never call the tracker themselves, so their metrics are lost.",
)
def test_client_metrics_are_forwarded(session: ServerSession) -> None:
    _require_tracking(session)
    session.require({CLIENT_TRACK: True})
    with session.training(Habits(metric="full")) as training:
        session.survey.expect_same_ending(training)
        session.await_reports(training)
    untested = _untested(session, training)
    for number in range(len(training.trainings)):
        for sent in _client_metrics(session, training, number):
            key = (sent.task_id, sent.round_id, sent.client_id)
            found = [m for m in training.reports.clients if (m.task_id, m.round_id, m.client_id) == key]
            subject = f"the metric of {sent.client_id} for round {sent.round_id}"
            if not found and number not in untested:
                raise Failed("TrackClientMetric", expected=subject, received="none with these ids")
            if found and all(any(differing_fields(metric, sent)) for metric in found):
                expect_fields(found[-1], sent, f"{subject} at the tracker")


@reads_a_run(
    "FL-REP-004",
    MUST,
    "The four upload and download sizes in a round metric are the sums over that round's client metrics.",
    consequence="The tracker shows the wrong communication cost.",
)
def test_sizes_are_summed(session: ServerSession) -> None:
    _require_tracking(session)
    session.require({CLIENT_TRACK: True})
    for number, reported in _round_metrics(session).items():
        training = session.survey.training
        metrics = _client_metrics(session, training, number)
        for name in SIZES:
            parts = [getattr(metric, name) for metric in metrics]
            expect(getattr(reported, name), f"{name} of round {number}", training.exchange).to(
                close(getattr(reported, name), sum(parts), len(parts)), f"{sum(parts):g}, the sum of {parts}"
            )


@reads_a_run(
    "FL-TEST-005",
    MUST,
    "The reported test metrics are the plain or size-weighted mean, as test_method says.",
    needs=PROCEEDS,
    slow=True,
    consequence="The accuracy that users read is wrong.",
)
def test_results_are_averaged(session: ServerSession) -> None:
    session.require({TEST_MODE: IN_CLIENT})
    _require_tracking(session)
    for asked in ("average", "weighted") if session.profiles.variable else (None,):
        session.profiles.ask_for({TEST_METHOD: asked})
        tests, reported = client_tests(session), _round_metrics(session)
        method = session.knowledge.as_stated(TEST_METHOD)
        for test in tests:
            if test.cut_short or test.round_number not in reported:
                raise NotRun("The results of a test were not all awaited and reported.", blocked_by="FL-TEST-007")
            weights = [upload.size if method == "weighted" else 1 for upload in test.uploads]
            for name in test.uploads[0].results:
                values = [upload.results[name] for upload in test.uploads]
                mean = sum(weight * value for weight, value in zip(weights, values, strict=True)) / sum(weights)
                got = reported[test.round_number].test_metric.get(name)
                expect(got, f"The {name} reported for round {test.round_id}", session.survey.training.exchange).to(
                    got is not None and close(got, mean), f"{mean:.4f}, the mean of {values} with weights {weights}"
                )


@reads_a_run(
    "FL-REP-005",
    MUST,
    "A round without a test is reported too.",
    needs=("FL-RUN-006",),
    slow=True,
    consequence="The round's metrics are lost, and every total is too low.",
)
def test_untested_round_is_reported(session: ServerSession) -> None:
    session.profiles.ask_for({TEST_EVERY: 2})
    _require_tracking(session)
    training = session.survey.completed()
    if not (untested := _untested(session, training)):
        raise Unsupported("The server tests every round.")
    reported = _round_metrics(session)
    expect(sorted(reported), "The rounds that were reported", training.exchange).to(
        reported.keys() >= set(untested), f"those without a test too: {untested}"
    )
