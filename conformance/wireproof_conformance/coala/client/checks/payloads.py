"""The pickles that the client takes and sends."""

import contextlib
from collections.abc import Iterator

from wireproof_conformance.coala.client.checks.marks import evaluates, trains
from wireproof_conformance.coala.client.jobs import Job
from wireproof_conformance.coala.client.session import ClientSession
from wireproof_conformance.coala.specimens import GRPC_DEFAULT_LIMIT, OTHER_FORMS, Specimen, layout_failure
from wireproof_conformance.engine import MUST, NotRun


def _round_trip(session: ClientSession, specimen: Specimen, description: str) -> None:
    session.run.transcript.note(f"the next model has {description}")
    session.model_in(session.perform(Job(model=specimen.nudged(session.run.random()), epochs=0)))


@contextlib.contextmanager
def _open_to_another_architecture(session: ClientSession) -> Iterator[None]:
    """A real client keeps its first one, which is the failure of FL-CLI-014 alone."""
    process = session.fresh_process if session.restartable else contextlib.nullcontext
    if session.options.model or not session.restartable:
        unfit = NotRun("This check needs a client that takes a second architecture, or a fresh one.", option="--exec")
        with process(), session.trying(otherwise=unfit):
            _round_trip(session, Specimen.dense(session.options, more_classes=1), "another architecture")
    with process():
        yield


@trains(
    "FL-PAY-001",
    MUST,
    "Every model sent is a pickle of a whole module.",
    consequence="The real server calls the model's methods, and a state dict or an archive wedges it.",
)
def test_model_is_a_whole_module(session: ClientSession) -> None:
    session.model_in(session.training)


@trains(
    "FL-PAY-003",
    MUST,
    "A model that is sent keeps the tensor names, shapes and types of the model that was received.",
    consequence="The server cannot average it with the others.",
)
def test_model_keeps_its_layout(session: ClientSession) -> None:
    done = session.training
    if failure := layout_failure(session.model_in(done), done.model, "in the upload", done.exchange):
        raise failure


@evaluates(
    "FL-PAY-004",
    MUST,
    "The data of a PERFORMANCE upload is a pickled Performance message.",
    consequence="The real server drops what it cannot unpickle, and waits for ever.",
)
def test_results_are_a_pickled_message(session: ClientSession) -> None:
    session.results_in(session.test)


@trains(
    "FL-PAY-002",
    MUST,
    "A model in pickle protocol 3 or 4, with dict or OrderedDict tables, is accepted.",
    last=True,
    consequence="A server on another version of Python or torch cannot use the client.",
)
def test_other_forms_are_accepted(session: ClientSession) -> None:
    session.model_in(session.training)
    with _open_to_another_architecture(session) if session.options.model else contextlib.nullcontext():
        for description, form in OTHER_FORMS.items():
            _round_trip(session, Specimen.dense(session.options, **form), description)


@trains(
    "FL-WIRE-002",
    MUST,
    "Servers and clients receive and send models larger than 4 MiB.",
    slow=True,
    last=True,
    consequence="4 MiB is gRPC's default limit for a message, and COALA's default model has 26 MB.",
)
def test_large_models(session: ClientSession) -> None:
    session.model_in(session.training)
    if len(session.specimen.template.pickle) <= GRPC_DEFAULT_LIMIT:
        with _open_to_another_architecture(session):
            _round_trip(session, Specimen.dense(session.options, large=True), "more than 4 MiB")


@trains(
    "FL-CLI-014",
    MUST,
    "The client accepts a later task whose model has a different architecture.",
    last=True,
    consequence="The run of a new model hangs, until every client has been restarted.",
)
def test_architecture_can_change(session: ClientSession) -> None:
    session.model_in(session.training)
    session.perform()
    model = Specimen.dense(session.options, more_classes=1).nudged(session.run.random())
    done = session.perform(Job(model=model, epochs=0, task_id="wireproof-second"))
    session.model_in(done, blaming="FL-CLI-014")
