"""Plays the scenes of all selected checks at once, in one thread, so that their waits overlap.

A scene is a generator that yields what it waits for. The first check that needs one has them all played; after that
each check only looks at how its own went.
"""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from wireproof_conformance.engine import Failed, Inconclusive, NotRun, TargetLost
from wireproof_conformance.engine.authoring.outcomes import Outcome
from wireproof_conformance.engine.authoring.requirements import requirement_of
from wireproof_conformance.prophet.link import NeedsAnEmptyServer
from wireproof_conformance.prophet.scheduling.cast import HEARTBEAT_SECONDS, Cast, Order
from wireproof_conformance.prophet.scheduling.stage import Script, Stage, Wait
from wireproof_conformance.prophet.session import ProphetSession

Scene = Callable[[Stage], Script]
Check = Callable[[ProphetSession], None]

_STEP_SECONDS = 0.03
_LONGEST_TURN = 2 * HEARTBEAT_SECONDS
"""No more of one turn counts as waiting. The rest was the suite's own stall, in which the server heard nothing."""

_SCENES_OF: dict[Check, tuple[Scene, ...]] = {}


@dataclass
class _Performance:
    owner: str
    """The first selected requirement that needs it."""
    stage: Stage
    script: Script
    wait: Wait = field(default_factory=lambda: Wait(0))
    waited: float = 0.0
    last_turn: float = 0.0
    over: bool = False
    error: Exception | None = None


def scene(script: Scene) -> Check:
    """Makes a check of a scene that judges as it goes."""

    def check(session: ProphetSession) -> None:
        performance = _shown(session, script)
        if performance.error:
            raise performance.error

    _SCENES_OF[check] = (script,)
    return check


def reviewing(*scenes: Scene) -> Callable[[Callable[[Stage, Order], bool]], Check]:
    """Makes a check of a rule for the commands of these scenes. The rule returns whether a command was its concern."""

    def decorate(rule: Callable[[Stage, Order], bool]) -> Check:
        def check(session: ProphetSession) -> None:
            judged, errors = 0, []
            for script in scenes:
                session.run.transcript.start_exchange()
                performance = _shown(session, script)
                orders = [order for shard in performance.stage.shards for order in shard.orders]
                judged += sum(rule(performance.stage, order) for order in orders)
                errors += [performance.error] if performance.error else []
            for error in errors:
                if not isinstance(error, Outcome) or (not judged and not isinstance(error, Failed)):
                    raise error
            if not judged:
                reason = " ".join(
                    ["The server sent no command of the kind that this requirement is about.", *map(str, errors[:1])]
                )
                raise NeedsAnEmptyServer(reason) if session.used and not errors else Inconclusive(reason)

        _SCENES_OF[check] = scenes
        return check

    return decorate


def _shown(session: ProphetSession, script: Scene) -> _Performance:
    performance = session.shared(_play_all)[script]
    for entry in performance.stage.transcript.exchange():
        session.run.transcript.add(entry)
    if isinstance(performance.error, NotRun):
        session.link.count_blocked(performance.error.blocked_by)
    return performance


def _wanted(session: ProphetSession) -> Iterator[tuple[Scene, str]]:
    for check, scenes in _SCENES_OF.items():
        if (requirement := requirement_of(check)) in session.selected:
            assert requirement
            yield from ((script, requirement.id) for script in scenes)


def _play_all(session: ProphetSession) -> dict[Scene, _Performance]:
    cast = Cast(session.link)
    performances: dict[Scene, _Performance] = {}
    for script, owner in _wanted(session):
        if script not in performances:
            stage = Stage(session, cast)
            performances[script] = _Performance(owner, stage, script(stage))
    with Stage(session, cast) as backdrop:
        try:
            cast.hosts = [backdrop.play_store(host) for host in backdrop.hosts()]
            while playing := [each for each in performances.values() if not each.over]:
                for performance in playing:
                    with session.acting_for(performance.owner):
                        _go_on(performance, cast)
                cast.step()
                time.sleep(_STEP_SECONDS)
        finally:
            for performance in performances.values():
                performance.stage.close()
    return performances


def _go_on(performance: _Performance, cast: Cast) -> None:
    try:
        now = time.monotonic()
        performance.waited += min(now - performance.last_turn, _LONGEST_TURN)
        performance.last_turn = now
        timed_out = performance.waited >= performance.wait.seconds
        if timed_out:
            # So that what has come while other scenes took their turn counts.
            cast.step()
        if busy := [shard.report.shard.id for shard in performance.stage.shards if shard.overwhelmed]:
            raise Inconclusive(f"The server sent shard {busy[0]} more commands than the suite follows.")
        if timed_out or performance.wait.until():
            performance.wait = next(performance.script)
            performance.waited, performance.last_turn = 0.0, time.monotonic()
    except TargetLost:
        raise
    except Exception as error:
        performance.over = True
        performance.error = None if isinstance(error, StopIteration) else error
        performance.stage.close()
