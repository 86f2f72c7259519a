"""One SIGKILL and restart for all the checks that need one.

Such a check is a generator with one `yield`. What comes before it is done, for all of them, before the restart.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from wireproof_conformance.engine import Failed, Inconclusive, TargetLost
from wireproof_conformance.engine.authoring.outcomes import Outcome
from wireproof_conformance.engine.authoring.requirements import requirement_of
from wireproof_conformance.engine.targets import StillListening
from wireproof_conformance.engine.transcript import Transcript
from wireproof_conformance.prophet.sandbox import Sandbox
from wireproof_conformance.prophet.session import ProphetSession
from wireproof_protos.errors import InputError

Story = Callable[[Sandbox], Iterator[None]]
Check = Callable[[ProphetSession], None]

_NO_FOLDER = (
    "The --exec command has no {dir}, so the server may have restarted with no state. "
    "Have it keep its state there, or leave these checks out with --skip 'PRO-PER-*'."
)

_STORIES: dict[Check, Story] = {}


@dataclass
class _Begun:
    box: Sandbox
    rest: Iterator[None]
    outcome: Outcome | None = None


def across_a_restart(story: Story) -> Check:
    def check(session: ProphetSession) -> None:
        begun = session.shared(_begin_all_and_restart)[story]
        for entry in begun.box.transcript.drain():
            session.run.transcript.add(entry)
        if begun.outcome:
            raise begun.outcome
        session.run.transcript.note("the server was killed with SIGKILL, and started again")
        with begun.box as box:
            box.transcript = session.run.transcript
            box.peer = box.connect()
            try:
                next(begun.rest, None)
            except Failed:
                if "{dir}" not in (session.options.command or "{dir}"):
                    session.run.note(_NO_FOLDER)
                raise

    _STORIES[check] = story
    return check


def _begin_all_and_restart(session: ProphetSession) -> dict[Story, _Begun]:
    stories = {}
    for check, story in _STORIES.items():
        if (requirement := requirement_of(check)) and requirement in session.selected:
            with Sandbox(session, Transcript()) as box, session.acting_for(requirement.id):
                stories[story] = begun = _Begun(box, story(box))
                try:
                    next(begun.rest)
                except TargetLost:
                    raise
                except Outcome as outcome:
                    begun.outcome = outcome
    try:
        session.restart()
    except StillListening as error:
        raise Inconclusive(f"The server could not be killed: {error}") from None
    except InputError as error:
        session.run.lost_during = session.run.requirement_id
        raise Failed("The server after SIGKILL", expected="it to start again", received=str(error)) from None
    return stories
