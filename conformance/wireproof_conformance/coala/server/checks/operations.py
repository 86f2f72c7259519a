"""Who is selected, and what they are sent."""

import math
from collections.abc import Iterator

from wireproof_conformance.coala.server.checks.marks import has_own_run, reads_a_run
from wireproof_conformance.coala.server.evidence import tensors_in
from wireproof_conformance.coala.server.knowledge import CLIENT_TRACK, PER_ROUND, RANDOM, SERVER_TRACK
from wireproof_conformance.coala.server.session import MOST_CLIENTS, ServerSession
from wireproof_conformance.coala.server.stage import Operation, Phase
from wireproof_conformance.coala.server.training import Training
from wireproof_conformance.coala.specimens import difference
from wireproof_conformance.engine import MUST, SHOULD, Failed, Inconclusive, NotRun, Unsupported, expect, show

COINCIDENCE = 1e-6
"""The greatest chance that a fair draw may have of being taken for a fixed one."""


def _operations(training: Training) -> Iterator[tuple[Phase, Operation]]:
    return ((phase, operation) for phase in training.phases for operation in phase.operations)


def _expect_selected(training: Training, count: int) -> None:
    for phase in training.trainings:
        expect(phase.positions, f"The roster positions of the clients that got {phase}", phase.exchange).to(
            len(set(phase.positions)) == len(phase.positions) == count, f"{count} different ones"
        )


def _survey_with_a_choice(session: ServerSession) -> Training:
    training = session.survey.started()
    if session.per_round >= len(training.roster):
        raise NotRun(
            f"This check needs a server with fewer than {MOST_CLIENTS} clients in a round.", option="--settings"
        )
    return training


@reads_a_run(
    "FL-SEL-001",
    MUST,
    "Each round sends one TRAIN to each of clients_per_round different clients of the roster (the clients listed in "
    "Run), and to no other.",
    consequence="A client that gets two TRAINs runs both at once, and a wrong number of clients changes what every "
    "round learns from.",
)
def test_each_round_selects_k(session: ServerSession) -> None:
    training = session.survey.started()
    _expect_selected(training, min(session.per_round, len(training.roster)))
    if PER_ROUND not in session.knowledge.stated:
        session.run.remark = f"clients_per_round was taken to be {session.per_round}, as in the first round."


@has_own_run(
    "FL-SEL-002",
    MUST,
    "If the roster has fewer clients than clients_per_round, all of them are used and the rounds complete.",
    last=True,
    consequence="With fewer clients than planned, the first round never ends.",
)
def test_small_roster_is_used_whole(session: ServerSession) -> None:
    if session.per_round == 1:
        raise Unsupported("The server runs with 1 client in a round, and no roster with a client is smaller.")
    with session.training(size=session.per_round - 1) as training:
        session.survey.expect_same_ending(training)
        _expect_selected(training, len(training.roster))


@reads_a_run(
    "FL-SEL-003",
    SHOULD,
    "With random selection the chosen set varies between rounds.",
    needs=("FL-SEL-001",),
    consequence="The data of the other clients is never learnt from.",
)
def test_random_selection_varies(session: ServerSession) -> None:
    session.require({RANDOM: True})
    if len({tuple(phase.positions) for phase in _survey_with_a_choice(session).trainings}) > 1:
        return
    with session.training(size=MOST_CLIENTS) as training:
        training.play_out()
    chosen = [phase.positions for phase in training.trainings]
    if all(each == chosen[0] for each in chosen):
        if not chosen or math.comb(MOST_CLIENTS, session.per_round) ** (1 - len(chosen)) > COINCIDENCE:
            reason = f"{len(chosen)} rounds are too few to tell a fixed choice from chance."
            raise NotRun(reason, option="--settings") if chosen else Inconclusive(reason)
        expect(chosen, "The places in the roster chosen in each round", training.exchange).to(False, "some variation")


@reads_a_run(
    "FL-OPS-001",
    MUST,
    "data_index equals the index of that client's roster entry.",
    consequence="The client trains on another partition, or finds none and never uploads.",
)
def test_data_index_is_the_rosters(session: ServerSession) -> None:
    training = session.survey.started()
    for phase, operation in _operations(training):
        client = training.roster[operation.position]
        subject = f"data_index in {phase} for {client.client_id}"
        expect(operation.request.data_index, subject, phase.exchange).to_be(client.index)


@reads_a_run(
    "FL-OPS-002",
    MUST,
    "All the TRAIN operations of a round carry the same tensors, task id and round id, and so do all its TEST "
    "operations.",
    consequence="Models that started from different points are averaged, or uploads name different rounds.",
)
def test_operations_of_a_phase_agree(session: ServerSession) -> None:
    session.require_several_clients()
    training = session.survey.started()
    for phase in training.phases:
        for name in ("task_id", "round_id"):
            values = [getattr(operation.request.config, name) for operation in phase.operations]
            expect(values, f"{name} in the operations of {phase}", phase.exchange).to(
                len(set(values)) == 1, "one value"
            )
        first = tensors_in(session, training, phase)
        for rank in range(1, len(phase.operations)):
            if found := difference(tensors_in(session, training, phase, rank), first, first):
                raise found.failure(f"in {phase}", "as another client got", phase.exchange)


@reads_a_run(
    "FL-OPS-003",
    MUST,
    "A TRAIN carries the configured batch size, epochs, seed and optimizer.",
    consequence="Clients train with whatever the operation says, and ignore their own settings.",
)
def test_training_carries_the_settings(session: ServerSession) -> None:
    for phase, operation in _operations(session.survey.started()):
        config = operation.request.config
        carried = {
            "client.batch_size": config.batch_size,
            "client.local_epoch": config.local_epoch,
            "seed": config.seed,
            **{f"client.optimizer.{name}": getattr(config.optimizer, name) for name in ("type", "lr", "momentum")},
        }
        for key, value in carried.items() if phase.is_training else ():
            wanted = session.knowledge.as_stated(key)
            alike = math.isclose(value, wanted, rel_tol=1e-6) if isinstance(value, float) else value == wanted
            expect(value, f"config.{key.removeprefix('client.')} in {phase}", phase.exchange).to(alike, show(wanted))


@reads_a_run(
    "FL-OPS-005",
    SHOULD,
    "Every selected client gets its operation without waiting for another's upload.",
    consequence="Clients train one after another, so a round takes the sum of their times.",
)
def test_operations_go_out_together(session: ServerSession) -> None:
    session.require_several_clients()
    if not any(phase.in_instalments for phase in session.survey.started().phases):
        return
    # They may only have been slow. Now that their number is known, wait for them in earnest.
    with session.training() as training:
        training.play_out()
    for phase in training.phases:
        if phase.in_instalments:
            expected, received = "all of them before any upload", "some only after an upload"
            raise Failed(f"The operations of {phase}", expected=expected, received=received, exchange=phase.exchange)


@reads_a_run(
    "FL-SEL-004",
    SHOULD,
    "Without random selection, the first clients_per_round entries of the roster are chosen.",
    slow=True,
    consequence="The same settings train on other clients than upstream's server does.",
)
def test_fixed_selection_takes_the_first(session: ServerSession) -> None:
    session.require({RANDOM: False})
    for phase in _survey_with_a_choice(session).trainings:
        subject = f"The roster positions of the clients that got {phase}"
        expect(phase.positions, subject, phase.exchange).to_be(list(range(session.per_round)))


@reads_a_run(
    "FL-OPS-004",
    MUST,
    "An operation's track flag is set only when both server.track and client.track are configured.",
    slow=True,
    consequence="A real client whose own setting differs from the flag never uploads.",
)
def test_track_flag_follows_both_settings(session: ServerSession) -> None:
    variations: list[dict[str, bool]] = [{}]
    if session.profiles.variable:
        variations.append({SERVER_TRACK: False, CLIENT_TRACK: True})
        if session.options.tracker_addr:
            variations.append({SERVER_TRACK: True, CLIENT_TRACK: False})
    for settings in variations:
        session.profiles.ask_for(settings)
        training = session.survey.started()
        server, client = (session.knowledge.as_stated(key) for key in (SERVER_TRACK, CLIENT_TRACK))
        for phase, operation in _operations(training):
            subject = f"config.track in {phase}, with server.track {show(server)} and client.track {show(client)}"
            expect(operation.request.config.track, subject, phase.exchange).to_be(server and client)
