"""The aggregate, element by element."""

from collections.abc import Callable

from wireproof_conformance.coala.server.checks.marks import has_own_run, reads_a_run
from wireproof_conformance.coala.server.evidence import Aggregate, first_aggregate, model_in
from wireproof_conformance.coala.server.knowledge import CONTENT, STRATEGY
from wireproof_conformance.coala.server.session import ServerSession
from wireproof_conformance.coala.server.uploads import Habits
from wireproof_conformance.coala.specimens import difference
from wireproof_conformance.engine import MAY, MUST, SHOULD, Failed, Inconclusive, NotRun, Unsupported
from wireproof_protos.coala.rendering import elements

WEIGHS = ("FL-RUN-006", "FL-AGG-001")
WRONG_MODEL = "The global model is silently wrong. A server with a rule of its own needs --aggregation custom."


def _require_a_mean(session: ServerSession, settings: dict[str, str]) -> None:
    if session.custom:
        raise Unsupported("The server has its own aggregation rule.")
    session.require(settings)
    session.require_several_clients()


def _expect_means(session: ServerSession, strategy: str) -> None:
    _require_a_mean(session, {STRATEGY: strategy})
    found = session.survey.aggregates()
    for aggregate in found:
        aggregate.expect_mean(aggregate.weights(strategy), session.specimen.parameters)
    session.run.remark = f"Aggregates compared: {len(found)}."


def _aggregate_of(session: ServerSession, sizes: Callable[[int], int]) -> Aggregate:
    _require_a_mean(session, {STRATEGY: "FedAvg"})
    with session.training(Habits(first_sizes=sizes)) as training:
        session.survey.expect_same_ending(training)
    return first_aggregate(session, training)


def _require_buffers(session: ServerSession) -> list[str]:
    if not session.specimen.buffers:
        raise NotRun("The model has no floating-point buffer.", option="--model with a buffer, or no --model")
    return session.specimen.buffers


@reads_a_run(
    "FL-AGG-001",
    MUST,
    "Under FedAvg every element of the next model is the data_size-weighted mean of the uploads.",
    consequence=WRONG_MODEL,
)
def test_fedavg(session: ServerSession) -> None:
    _expect_means(session, "FedAvg")


@has_own_run("FL-AGG-003", MUST, "The aggregate depends on the current round's uploads only.", consequence=WRONG_MODEL)
def test_aggregate_has_no_memory(session: ServerSession) -> None:
    if session.custom:
        raise Unsupported("The server has its own aggregation rule, which may depend on earlier rounds.")
    with session.training(Habits(other_start=True)) as training:
        session.expect_as_undisturbed(training, despite="another initial model and first round", number=1)


@has_own_run(
    "FL-AGG-004",
    MUST,
    "The order of arrival does not change the averaged tensors beyond rounding.",
    consequence="The model depends on which client happens to be fastest.",
)
def test_order_does_not_matter(session: ServerSession) -> None:
    session.require_several_clients()
    session.require_repeatable()
    with session.training(Habits(reverse=True)) as training:
        session.expect_as_undisturbed(training, despite="the reverse order")


@reads_a_run(
    "FL-AGG-005",
    MUST,
    "With aggregation_content `all`, floating-point buffers are averaged like parameters.",
    consequence="Batch normalisation runs on statistics that do not match the averaged weights.",
)
def test_buffers_are_averaged(session: ServerSession) -> None:
    _require_a_mean(session, {CONTENT: "all"})
    buffers, aggregates = _require_buffers(session), session.survey.aggregates()
    strategy = session.knowledge.get(STRATEGY)
    for aggregate in aggregates:
        with session.judging("FL-AGG-002" if strategy == "equal" else "FL-AGG-001"):
            aggregate.expect_mean(aggregate.weights(strategy), session.specimen.parameters)
        aggregate.expect_mean(aggregate.weights(strategy), buffers)


@has_own_run(
    "FL-AGG-006",
    MUST,
    "An upload with data_size 0, among others with positive sizes, counts as arrived and has no weight.",
    needs=WEIGHS,
    last=True,
    consequence="A client with no data blocks the round, or pulls the model towards an untrained one.",
)
def test_empty_client_has_no_weight(session: ServerSession) -> None:
    aggregate = _aggregate_of(session, lambda rank: 3 * rank)
    aggregate.expect_mean(aggregate.sizes, session.specimen.parameters)


@has_own_run(
    "FL-AGG-007",
    MUST,
    "When every upload has data_size 0, the next model is their plain mean or the previous model.",
    needs=WEIGHS,
    last=True,
    consequence="A division by zero makes the model NaN for the rest of the run.",
)
def test_all_sizes_zero(session: ServerSession) -> None:
    aggregate = _aggregate_of(session, lambda rank: 0)
    before = model_in(session, aggregate.source, aggregate.source.operations[0]).tensors
    if difference(aggregate.tensors, before, session.specimen.parameters):
        aggregate.expect_mean(aggregate.weights("equal"), session.specimen.parameters)


@has_own_run(
    "FL-AGG-008",
    SHOULD,
    "A data_size that needs more than 32 bits is weighted correctly.",
    needs=WEIGHS,
    last=True,
    consequence="The weight overflows, and the global model is silently wrong.",
)
def test_huge_sizes(session: ServerSession) -> None:
    if any(session.specimen.template.layout[name][0] == "Half" for name in session.specimen.parameters):
        raise Unsupported("The model's float16 tensors cannot hold such a weight.")
    # The low halves fall as the whole numbers rise.
    aggregate = _aggregate_of(session, lambda rank: (rank + 1) * 2**32 + 1000 // (rank + 1))
    aggregate.expect_mean(aggregate.sizes, session.specimen.parameters)


@has_own_run(
    "FL-AGG-009",
    SHOULD,
    "A negative data_size is not used as a weight.",
    needs=WEIGHS,
    last=True,
    consequence="One client can push the model anywhere, far outside what any client uploaded.",
)
def test_negative_size(session: ServerSession) -> None:
    _require_a_mean(session, {STRATEGY: "FedAvg"})
    with session.training(Habits(first_sizes=lambda rank: 3 * rank or -1)) as training:
        phase = training.next_training()
        training.complete(phase)
        if not training.moves_on(phase, session.run.deadline(2.0)):
            corrected = training.prepare(phase, 0).request()
            corrected.content.data_size = 1
            training.send(corrected, ", now with size 1")
        with session.trying(otherwise=Inconclusive("The run broke off, so no aggregate was seen.")):
            session.survey.expect_same_ending(training)
        aggregate = first_aggregate(session, training)
        if not aggregate.mismatch(aggregate.sizes, session.specimen.parameters):
            raise Failed(
                f"The model in {aggregate.carrier}",
                expected="one in which no upload has a negative weight",
                received=f"the mean of the uploads with weights {aggregate.sizes}",
                exchange=aggregate.carrier.exchange,
            )


@reads_a_run(
    "FL-AGG-002",
    MUST,
    "With aggregation_strategy `equal`, every element of the next model is the plain mean of the uploads.",
    slow=True,
    consequence=WRONG_MODEL,
)
def test_equal_weights(session: ServerSession) -> None:
    _expect_means(session, "equal")


@reads_a_run(
    "FL-AGG-010",
    MAY,
    "With aggregation_content `parameters`, buffers come from one upload instead of being averaged.",
    slow=True,
)
def test_buffers_are_copied(session: ServerSession) -> None:
    _require_a_mean(session, {CONTENT: "parameters"})
    buffers = _require_buffers(session)
    for aggregate in session.survey.aggregates():
        if aggregate.copied_from(buffers) is None:
            raise Failed(
                f"The buffers in {aggregate.carrier}",
                expected="those of one upload",
                received=f"{buffers[0]} {elements(aggregate.tensors[buffers[0]])}",
                exchange=aggregate.carrier.exchange,
            )
