"""The training and testing itself, as far as it shows without knowing the client's data."""

import dataclasses
import math

import numpy as np

from wireproof_conformance.coala.calls import SILENCE
from wireproof_conformance.coala.client.checks.marks import evaluates, trains
from wireproof_conformance.coala.client.checks.uploads import other_partition
from wireproof_conformance.coala.client.jobs import Done, Job
from wireproof_conformance.coala.client.session import ClientSession
from wireproof_conformance.coala.specimens import difference
from wireproof_conformance.engine import MUST, SHOULD, Failed, Inconclusive, NotRun, expect, show
from wireproof_protos.coala.rendering import elements

NOTICEABLE_SECONDS = 0.3
MOST_EPOCHS = 20_000


def long_training(session: ClientSession) -> Done:
    """With enough epochs to take a noticeable time, if the client will do so many."""
    session.require_fit()
    done = session.perform(Job(epochs=2))
    while done.seconds < NOTICEABLE_SECONDS and (epochs := 4 * done.request.config.local_epoch) <= MOST_EPOCHS:
        session.run.transcript.start_exchange()
        with session.trying(otherwise=Inconclusive(f"The client does not train for {epochs} epochs.")):
            done = session.perform(Job(epochs=epochs))
    return done


def _expect_learning(session: ClientSession, optimizer: str) -> None:
    session.require_fit()
    done = session.perform(Job(epochs=2, optimizer=optimizer, lr=0.01))
    trained, names = session.model_in(done).tensors, session.specimen.parameters
    if not difference(trained, done.model.tensors, names):
        raise Failed(
            f"The parameters after 2 epochs of {optimizer}", expected="a change", received="those that were sent"
        )
    for name in names:
        if not np.isfinite(trained[name]).all():
            raise Failed(
                f"{name} after 2 epochs of {optimizer}", expected="finite values", received=elements(trained[name])
            )


def _alike(one: dict[str, float], other: dict[str, float]) -> bool:
    def same(first: float, second: float) -> bool:
        return math.isclose(first, second, rel_tol=1e-5, abs_tol=1e-7) or (math.isnan(first) and math.isnan(second))

    # Other results, such as a duration, need not repeat.
    names = (one.keys() | other.keys()) & {"accuracy", "loss"} or one.keys() | other.keys()
    return all(name in one and name in other and same(one[name], other[name]) for name in names)


@trains(
    "FL-CLI-001",
    MUST,
    "Operate answers SC_OK without waiting for the work or the upload.",
    needs=("FL-CLI-002", "FL-WIRE-001"),
    last=True,
    consequence="The real server waits for uploads only once every Operate has returned, and misses earlier ones.",
)
def test_operate_answers_at_once(session: ClientSession) -> None:
    _ = session.training
    session.recover()
    session.mailbox.answering.clear()
    try:
        reply = session.perform().reply
    finally:
        session.mailbox.answering.set()
    if reply.response.code in SILENCE:
        session.doubt()
    reply.expect(to="Operate, while its Upload is kept waiting")

    def waited(done: Done) -> bool:
        return done.seconds >= NOTICEABLE_SECONDS and done.reply.response.seconds > 0.8 * done.seconds

    # A busy machine can delay one answer, but does not make the delay grow with the work.
    if waited(done := long_training(session)):
        epochs = 4 * done.request.config.local_epoch
        for _attempt in range(2):
            if not waited(longer := session.perform(Job(epochs=epochs))) or longer.seconds <= 2 * done.seconds:
                return
        received = f"one after {longer.reply.response.seconds:.1f} s, when the upload took {longer.seconds:.1f} s"
        raise Failed(
            f"The answer to a TRAIN of {epochs} epochs",
            expected="an answer before the training is over",
            received=received,
        )


@trains(
    "FL-CLI-008",
    MUST,
    "Training starts from the model just received: "
    "with 0 epochs or learning rate 0 the parameters come back unchanged.",
    consequence="The client trains on from its own last model, and the federation never shares what it learns.",
)
def test_training_starts_from_the_model_received(session: ClientSession) -> None:
    def expect_unchanged(job: Job, reason: str) -> None:
        done = session.perform(dataclasses.replace(job, model=session.specimen.nudged(source)))
        if found := difference(session.model_in(done).tensors, done.model.tensors, session.specimen.parameters):
            raise found.failure(f"after a TRAIN with {reason}", "as sent")

    source, _ = session.run.random(), session.training
    for _attempt in range(2):
        expect_unchanged(Job(epochs=0), "0 epochs")
    session.require_fit()
    expect_unchanged(Job(epochs=1, lr=0), "learning rate 0")


@trains(
    "FL-CLI-009",
    MUST,
    "With positive epochs and learning rate the parameters change and stay finite.",
    consequence="The client adds nothing, or one NaN spreads to the global model and stays there.",
)
def test_training_changes_the_model(session: ClientSession) -> None:
    _expect_learning(session, "Adam")


@evaluates(
    "FL-CLI-010",
    MUST,
    "A TEST evaluates the model just received, and equal models get equal results.",
    consequence="The reported accuracy is not that of the global model.",
)
def test_results_follow_the_model(session: ClientSession) -> None:
    def results(job: Job) -> dict[str, float]:
        return session.results_in(session.perform(job))

    _ = session.test, session.training
    first, source = results(Job(test=True)), session.run.random()
    others = (Job(test=True, model=session.specimen.nudged(source, by=1.0)) for _ in range(8))
    if all(_alike(results(job), first) for job in others):
        raise Failed("The results for 9 different models", expected="some difference", received=f"always {show(first)}")
    session.perform(Job(model=session.specimen.nudged(source)))
    again = results(Job(test=True))
    expect(again, "The results for the first model, tested again").to(_alike(again, first), show(first))


@evaluates(
    "FL-CLI-011",
    SHOULD,
    "Test results include accuracy from 0 to 100 and a non-negative loss.",
    consequence="The server averages these figures with those of other clients, so another scale makes the result "
    "wrong.",
)
def test_results_have_the_usual_names(session: ClientSession) -> None:
    results = session.results_in(session.test)
    expect(results, "The results", session.test.exchange).to(
        0 <= results.get("accuracy", -1) <= 100 and results.get("loss", -1) >= 0,
        "accuracy from 0 to 100 and loss of at least 0",
    )


@trains(
    "FL-CLI-012",
    MUST,
    "The optimizer type SGD works as well as Adam.",
    needs=("FL-CLI-009",),
    last=True,
    consequence="A server that is set to SGD waits for ever in round 0.",
)
def test_sgd_works(session: ClientSession) -> None:
    _expect_learning(session, "SGD")


@trains(
    "FL-CLI-013",
    MUST,
    "Each operation uses the partition its own data_index names.",
    needs=("FL-CLI-009",),
    last=True,
    consequence="One partition is trained on under another's name, and the other is never used.",
)
def test_each_operation_uses_its_partition(session: ClientSession) -> None:
    session.require_fit()
    ours, other = session.options.data_index, other_partition(session).request.data_index
    session.run.transcript.start_exchange()
    first, elsewhere, again = (
        session.model_in(session.perform(Job(index=index, epochs=4))).tensors for index in (ours, other, ours)
    )
    names = session.specimen.parameters
    if not difference(elsewhere, first, names, session.specimen):
        subject = f"The model trained on data_index {other}"
        raise Failed(
            subject, expected=f"a model that differs from the one trained on data_index {ours}", received="the same"
        )
    if session.restartable:
        _, job = session.test, Job(test=True, index=other)
        session.perform(Job(test=True))
        second = session.results_in(session.perform(job))
        with session.fresh_process():
            alone = session.results_in(session.perform(job))
        subject = f"The results on data_index {other} after a TEST on data_index {ours}"
        expect(second, subject).to(_alike(second, alone), f"{show(alone)}, as from a fresh process")
    elif difference(again, first, names, session.specimen):
        raise NotRun("Equal trainings give different models, so partitions cannot be told apart.", option="--exec")
