"""What the real agent would do about each fault."""

import functools
from collections.abc import Callable, Iterable
from typing import Any

from wireproof_conformance.engine import Failed, Inconclusive, NotRun, requirement
from wireproof_conformance.engine.authoring.requirements import Check
from wireproof_conformance.nomad.plugin import Answer
from wireproof_protos.pb.nomad_base import SetConfigRequest
from wireproof_reports.model import Level

ABORT = "Abort: the whole agent refuses to start, with exit status 1."
CRASH = "Crash: the agent panics as it starts, with exit status 2."
HANG = "Hang: the agent neither starts nor exits."
SKIP = "Skip: the agent logs a warning and runs without the plugin."
DEAD = "Dead plugin: the agent starts, but the plugin adds nothing to the node."
DEAD_AND_LATE = f"{DEAD} The node is also ready 50 s late."
NO_TASKS = "The agent loads the driver, but cannot decode the config of its tasks, so they do not start."
PANIC = "Panic: the running agent crashes, with exit status 2."
DEVICES_VANISH = "Devices vanish from the node. After an invalid fingerprint they stay away until the agent restarts."
FEWER_DEVICES = "The node lists all the devices, but the scheduler hands out only one for each id."
DEVICE_STATS_LOST = "The node shows stale statistics for its devices, or none."
DEVICE_STATS_UNUSABLE = "`nomad node status` crashes, or the node's statistics cannot be read through the API."
SPINS = "The agent loads the driver, and then reopens the stream without pause, a thousand times a second or more."


def tolerated(harm: str) -> str:
    return f"The agent loads the plugin. {harm}"


def on_refusal(request: SetConfigRequest) -> str:
    """Only the service launch has nomad_config, and by then the agent is running."""
    return DEAD_AND_LATE if request.HasField("nomad_config") else ABORT


def wants_config(reason: str, answers: Iterable[Answer]) -> NotRun | Inconclusive:
    """A plugin may refuse a config that was made up. One that dies of it has itself kept the check from a verdict."""
    outcome = Inconclusive if any(answer.died for answer in answers) else NotRun
    return outcome(reason, option="--config")


def check(id_: str, level: Level, text: str, consequence: str = "", **marks: Any) -> Callable[[Check], Any]:
    """Like `requirement`, with a consequence that also holds if the plugin dies."""

    def mark(body: Check) -> Any:
        @functools.wraps(body)
        def judged(session: Any) -> None:
            try:
                body(session)
            except Failed as failure:
                failure.consequence = failure.consequence or consequence
                raise

        return requirement(id_, level, text, consequence=consequence, **marks)(judged)

    return mark
