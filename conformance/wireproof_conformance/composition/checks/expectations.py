"""The user's own expectations."""

from wireproof_conformance.composition.expected import differences, read_expected, write_expected
from wireproof_conformance.composition.session import CompositionSession, listed
from wireproof_conformance.engine import MUST, Failed, Unsupported, requirement

_MOST_SHOWN = 40


@requirement(
    "XCO-EXP-001",
    MUST,
    "The composed resources and the XR match the file given with --expect.",
    consequence="The Composition no longer makes what you wrote down. "
    "If the change is meant, run with --update-expected.",
)
def test_it_is_as_expected(session: CompositionSession) -> None:
    if not (path := session.options.expect):
        raise Unsupported("No expected resources were given. --expect PATH names them.")
    session.require_a_whole_life(accepted=True)
    end = session.end
    if session.expected is None:
        write_expected(path, end, session.run.redactor)
        session.run.note(f"The expected resources were written to {path}.")
    if found := list(differences(session.expected or read_expected(path), end)):
        end.failed.append(session.run.requirement_id)
        received = listed(found, _MOST_SHOWN)
        raise Failed(
            "The XR and its resources once everything is ready",
            expected=f"what {path} holds",
            received=received,
            exchange=end.entries,
        )
