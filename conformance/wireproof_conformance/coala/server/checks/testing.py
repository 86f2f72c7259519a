"""The test phase."""

from wireproof_conformance.coala.options import SHAPE_OPTION
from wireproof_conformance.coala.server.checks.marks import reads_a_run
from wireproof_conformance.coala.server.evidence import left_early, tensors_in
from wireproof_conformance.coala.server.knowledge import (
    IN_CLIENT,
    IN_SERVER,
    ROUNDS,
    SERVER_TRACK,
    TEST_ALL,
    TEST_EVERY,
    TEST_MODE,
)
from wireproof_conformance.coala.server.session import ServerSession
from wireproof_conformance.coala.server.stage import Phase
from wireproof_conformance.coala.server.training import Training
from wireproof_conformance.coala.specimens import difference
from wireproof_conformance.engine import MUST, SHOULD, Failed, NotRun, expect

PROCEEDS = ("FL-TEST-002",)


def client_tests(session: ServerSession) -> list[Phase]:
    """At least one."""
    session.require({TEST_MODE: IN_CLIENT})
    if tests := session.survey.tests():
        return tests
    training = session.survey.training
    rounds, every = len(training.trainings), session.knowledge.get(TEST_EVERY) or 1
    if training.stopped and every >= rounds:
        raise NotRun(f"The run was stopped after {rounds} rounds, before the first test was due.", option="--settings")
    expected = f"a TEST after round {every - 1}" if training.stopped else "a TEST after its last round"
    failure = Failed("The run", expected=expected, received="none", exchange=training.exchange)
    raise session.run.blame("FL-TEST-001", failure)


@reads_a_run(
    "FL-TEST-001",
    MUST,
    "Under test_in_client, the round's clients get a TEST with the new aggregate, "
    "that round's id and a positive test batch size.",
    consequence="The reported accuracy is that of another model or round. With batch size 0 no result ever comes.",
)
def test_clients_test_the_aggregate(session: ServerSession) -> None:
    for test in client_tests(session):
        training, names = session.survey.training, session.specimen.parameters
        trained = training.trainings[test.round_number]
        reached = set(test.positions) & set(trained.positions) if session.knowledge.get(TEST_ALL) else test.positions
        expect(sorted(reached), f"The roster positions of the clients that got {test}", test.exchange).to_be(
            trained.positions
        )
        expect(test.round_id, f"round_id in the TEST after {trained}", test.exchange).to_be(trained.round_id)
        for operation in test.operations:
            batch = operation.request.config.test_batch_size
            expect(batch, f"config.test_batch_size in {test}", test.exchange).to(batch > 0, "more than 0")
        tested = tensors_in(session, training, test)
        if following := training.trainings[test.round_number + 1 : test.round_number + 2]:
            if found := difference(tested, tensors_in(session, training, following[0]), names):
                raise found.failure(f"in {test}", f"the aggregate, as in {following[0]}", following[0].exchange)
        elif not difference(tested, tensors_in(session, training, trained), names):
            received = "the model that the round began with"
            raise Failed(
                f"The model in {test}", expected="the new aggregate", received=received, exchange=test.exchange
            )


@reads_a_run(
    "FL-TEST-002",
    MUST,
    "The run proceeds once every tested client has uploaded PERFORMANCE.",
    consequence="With the default settings, every run hangs in round 0.",
)
def test_run_proceeds_after_the_test(session: ServerSession) -> None:
    session.require({TEST_MODE: IN_CLIENT})
    survey = session.survey
    if survey.culprit == "FL-TEST-002" or client_tests(session)[0] is survey.training.phases[-1]:
        survey.completed()


@reads_a_run(
    "FL-TEST-003",
    MUST,
    "Under test_in_server no TEST is sent.",
    slow=True,
    consequence="Clients in this mode may have no test data, and then never answer.",
)
def test_server_tests_alone(session: ServerSession) -> None:
    session.require({TEST_MODE: IN_SERVER})
    if session.profiles.wanted != session.profiles.base and not session.options.describes_data:
        raise NotRun("With test_in_server the model has to fit the server's data.", option=SHAPE_OPTION)
    for test in session.survey.training.tests:
        raise Failed("The run", expected="no TEST", received=str(test), exchange=test.exchange)
    session.survey.completed()


@reads_a_run(
    "FL-TEST-004",
    SHOULD,
    "Tests follow every test_every-th round and the last, and no other.",
    needs=PROCEEDS,
    slow=True,
    consequence="Tests that were asked for are missing, or clients spend time on tests that were not.",
)
def test_tests_keep_their_interval(session: ServerSession) -> None:
    # Without tracking, since reporting a round that had no test is FL-REP-005.
    session.profiles.ask_for({TEST_EVERY: 2, ROUNDS: 5, SERVER_TRACK: False})
    tested = [phase.round_number for phase in client_tests(session)]
    training, every = session.survey.completed(), session.knowledge.get(TEST_EVERY)
    last = len(training.trainings) - 1
    due = [number for number in range(last + 1) if (number + 1) % every == 0 or number == last]
    if training.stopped:
        tested, due = ([number for number in numbers if number != last] for numbers in (tested, due))
    expect(tested, f"The rounds that were tested, with test_every {every}", training.exchange).to_be(due)


def _with_test_all(session: ServerSession) -> Training:
    session.profiles.ask_for({ROUNDS: 1})
    session.require({TEST_MODE: IN_CLIENT, TEST_ALL: True})
    return session.survey.started()


@reads_a_run(
    "FL-TEST-006",
    SHOULD,
    "With test_all, every roster client is tested, first at round -1.",
    needs=PROCEEDS,
    slow=True,
    consequence="The result covers fewer clients than were asked for.",
)
def test_all_clients_are_tested(session: ServerSession) -> None:
    training = _with_test_all(session)
    first = training.phases[0]
    expect(str(first), "The first phase", first.exchange).to_be("the TEST of round -1")
    for test in training.tests:
        everyone = list(range(len(training.roster)))
        expect(test.positions, f"The roster positions of the clients that got {test}", test.exchange).to_be(everyone)


@reads_a_run(
    "FL-TEST-007",
    MUST,
    "With test_all, the results of all tested clients are awaited.",
    needs=PROCEEDS,
    slow=True,
    consequence="The result covers only the fastest clients, and the late ones are counted in the next test.",
)
def test_all_results_are_awaited(session: ServerSession) -> None:
    phases = _with_test_all(session).phases
    for test, following in zip(phases, [*phases[1:], None], strict=True):
        if not test.is_training and test.cut_short:
            raise left_early(test, following)
    session.survey.completed()
