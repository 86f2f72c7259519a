"""The life of a run."""

from wireproof_conformance.coala.server.checks.marks import has_own_run, reads_a_run
from wireproof_conformance.coala.server.evidence import expect_initial_model
from wireproof_conformance.coala.server.knowledge import ROUNDS
from wireproof_conformance.coala.server.session import ServerSession
from wireproof_conformance.coala.server.training import LONGEST_RUN
from wireproof_conformance.coala.server.uploads import Habits
from wireproof_conformance.engine import MUST, SHOULD, Failed, Inconclusive, NotRun, expect
from wireproof_protos.pb import coala as pb

CALLER_DEADLINES = (1.5, 6.0, 24.0)
"""The next is tried if training has not begun by then."""


@reads_a_run(
    "FL-RUN-001",
    MUST,
    "A Run on an idle server leads to TRAIN operations at the addresses in its roster.",
    consequence="No training takes place. A server in a container or on another host needs --advertise to call back.",
)
def test_run_leads_to_training(session: ServerSession) -> None:
    session.survey.started()


@reads_a_run(
    "FL-RUN-002",
    MUST,
    "Round 0 distributes exactly the tensors given in Run.",
    consequence="A pretrained model or a checkpoint is not what the clients start from.",
)
def test_first_round_has_the_given_model(session: ServerSession) -> None:
    training = session.survey.started()
    expect_initial_model(session, training, training.trainings[0])


@reads_a_run(
    "FL-RUN-003",
    MUST,
    "Rounds are numbered from 0 in steps of 1, and exactly the configured number take place.",
    consequence="The model gets another amount of training than was asked for, or metrics land in the wrong round.",
)
def test_rounds_are_counted(session: ServerSession) -> None:
    training = session.survey.started()
    seen = [phase.round_id for phase in training.trainings]
    expect(seen, "The round_id of each TRAIN", training.exchange).to_be(list(range(len(seen))))
    session.survey.completed()
    if ROUNDS not in session.knowledge.stated:
        raise NotRun(f"{len(seen)} rounds were numbered rightly, but the number set is unknown.", option="--settings")
    rounds = session.knowledge.stated[ROUNDS]
    if 0 < rounds <= LONGEST_RUN or not training.stopped:
        expect(len(seen), "The number of rounds", training.exchange).to(len(seen) == rounds, str(rounds or "no end"))
    elif rounds:
        reason = (
            f"The run was stopped after {len(seen)} of {rounds} rounds. "
            f"This check needs a run of at most {LONGEST_RUN}."
        )
        raise NotRun(reason, option="--settings")


@reads_a_run(
    "FL-RUN-004",
    SHOULD,
    "Run answers SC_OK only once the last round is over.",
    consequence="The caller of Run takes the answer for the end of training, and has no other way to tell.",
)
def test_run_answers_at_the_end(session: ServerSession) -> None:
    training = session.survey.completed()
    if training.answered_early:
        expected, received = "none before the last upload", f"{training.reply} while uploads were outstanding"
        raise Failed("The answer to Run", expected=expected, received=received, exchange=training.exchange)


@reads_a_run(
    "FL-RUN-006",
    MUST,
    "After a finished run, a new Run starts at round 0 with the new model.",
    needs=("FL-RUN-002",),
    consequence="Every experiment needs a restart of the server, or silently goes on from the one before.",
)
def test_second_run_starts_afresh(session: ServerSession) -> None:
    first_id = session.survey.completed().trainings[0].round_id
    with session.stage() as stage:
        session.survey.expect_same_ending(session.begin(stage))
        training = session.begin(stage, Habits(other_start=True))
        phase = training.next_training()
        expect(phase.round_id, "The round_id of the first TRAIN").to_be_one_of({0, first_id})
        expect_initial_model(session, training, phase)
        session.survey.expect_same_ending(training)


@has_own_run(
    "FL-RUN-005",
    MUST,
    "A Run during a run gets SC_ALREADY_EXISTS and does not disturb it.",
    last=True,
    consequence="A caller that retries, or a second user, wrecks the training in progress.",
)
def test_second_run_is_turned_away(session: ServerSession) -> None:
    with session.training() as training:
        training.next_training()
        intruder = pb.RunRequest(
            model=session.specimen.filled(session.run.random()).pickle, clients=training.roster[:1]
        )
        session.caller.call("Run", intruder, "a second Run").expect(pb.SC_ALREADY_EXISTS, to="the second Run")
        session.expect_as_undisturbed(training, despite="the second Run")


@has_own_run(
    "FL-RUN-007",
    MUST,
    "A later Run that gives a known client id a new address reaches the new address.",
    last=True,
    consequence="After a client has moved, its operations go to the old address and the run hangs.",
)
def test_client_can_move(session: ServerSession) -> None:
    size = session.per_round
    with session.stage(2 * size) as stage:
        old, new = stage.clients[:size], stage.clients[size:]
        for before, after in zip(old, new, strict=True):
            after.client_id = before.client_id
        session.survey.expect_same_ending(session.begin(stage, roster=old))
        phase = session.begin(stage, roster=new).next_training()
        reached = [stage.clients[position].address for position in phase.positions]
        expect(reached, "The addresses that got the second run's TRAIN").to(
            min(phase.positions) >= size, f"those of its roster, such as {new[0].address}"
        )


@has_own_run(
    "FL-RUN-008",
    SHOULD,
    "A Run with an undecodable model is refused and leaves the server idle.",
    last=True,
    consequence="One bad Run leaves the server busy, or sends clients a model that they cannot load.",
)
def test_undecodable_model_is_refused(session: ServerSession) -> None:
    with session.stage() as stage:
        reply = session.run_undecodable(stage)
        if not reply.refused:
            raise reply.failure("a refusal", to="a Run whose model is no pickle")
        session.survey.expect_same_ending(session.begin(stage))


@has_own_run(
    "FL-RUN-011",
    SHOULD,
    "Training goes on when the Run caller's deadline passes.",
    last=True,
    consequence="Hours of training are lost when the caller's connection ends.",
)
def test_training_outlives_its_caller(session: ServerSession) -> None:
    def outlives(deadline: float) -> bool:
        with session.stage() as stage:
            training = session.prepare(stage)
            training.begin(deadline=deadline)
            if began := stage.wait(lambda: stage.inbox, deadline):
                stage.wait(lambda: training.reply, session.run.timeout + deadline)
                session.survey.expect_same_ending(training)
        return began

    if not any(map(outlives, CALLER_DEADLINES)):
        raise Inconclusive(f"No operation came within the caller's deadline of {CALLER_DEADLINES[-1]:.0f} s.")
