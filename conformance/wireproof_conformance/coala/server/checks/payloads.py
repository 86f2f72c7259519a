"""The models that the server takes and sends."""

from wireproof_conformance.coala.options import SHAPE_OPTION
from wireproof_conformance.coala.server.checks.marks import has_own_run, reads_a_run
from wireproof_conformance.coala.server.evidence import expect_initial_model, model_in
from wireproof_conformance.coala.server.knowledge import IN_CLIENT, TEST_MODE
from wireproof_conformance.coala.server.session import ServerSession
from wireproof_conformance.coala.server.uploads import Habits
from wireproof_conformance.coala.specimens import GRPC_DEFAULT_LIMIT, OTHER_FORMS, Specimen, layout_failure
from wireproof_conformance.engine import MUST, NotRun


def _expect_to_train(session: ServerSession, specimen: Specimen, description: str) -> None:
    with session.training(Habits(specimen=specimen)) as training:
        session.run.transcript.note(f"the models of this run have {description}")
        expect_initial_model(session, training, training.next_training())
        session.survey.expect_same_ending(training)


def require_dense_models(session: ServerSession) -> None:
    """They stand in for the user's template, which has only one size and form."""
    if session.options.model:
        unfit = NotRun(
            "This check needs a server that also takes a model other than that of --model.", option=SHAPE_OPTION
        )
        session.survey.completed()
        if session.knowledge.get(TEST_MODE) != IN_CLIENT:
            raise unfit
        with session.trying(otherwise=unfit):
            _expect_to_train(session, Specimen.dense(session.options), "one Linear layer")


@reads_a_run(
    "FL-PAY-001",
    MUST,
    "Every model sent is a pickle of a whole module.",
    consequence="A real client calls the model's methods, and fails silently on a state dict or an archive.",
)
def test_models_are_whole_modules(session: ServerSession) -> None:
    for phase in session.survey.started().phases:
        for operation in phase.operations:
            model_in(session, phase, operation)


@reads_a_run(
    "FL-PAY-003",
    MUST,
    "A model that is sent keeps the tensor names, shapes and types of the model that was received.",
    consequence="A real client cannot load the weights into its model, or cannot run it on its data.",
)
def test_models_keep_their_layout(session: ServerSession) -> None:
    training = session.survey.started()
    for phase in training.phases:
        for operation in phase.operations:
            model = model_in(session, phase, operation)
            if failure := layout_failure(model, training.initial, f"in {phase}", phase.exchange):
                raise failure


@has_own_run(
    "FL-PAY-002",
    MUST,
    "A model in pickle protocol 3 or 4, with dict or OrderedDict tables, is accepted.",
    last=True,
    consequence="Peers on another version of Python or torch cannot take part.",
)
def test_other_forms_are_accepted(session: ServerSession) -> None:
    require_dense_models(session)
    for description, form in OTHER_FORMS.items():
        _expect_to_train(session, Specimen.dense(session.options, **form), description)


@has_own_run(
    "FL-WIRE-002",
    MUST,
    "Servers and clients receive and send models larger than 4 MiB.",
    last=True,
    consequence="4 MiB is gRPC's default limit for a message, and COALA's default model has 26 MB.",
)
def test_large_models(session: ServerSession) -> None:
    if len(session.specimen.template.pickle) > GRPC_DEFAULT_LIMIT:
        session.survey.completed()
    else:
        require_dense_models(session)
        _expect_to_train(session, Specimen.dense(session.options, large=True), "more than 4 MiB")
