"""The kinds of operation."""

import math
import random
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from wireproof_simulator import units
from wireproof_simulator.kernel.clock import Process
from wireproof_simulator.kernel.machines import Machine
from wireproof_simulator.operations.kind import LOOK_SECONDS, Job, OperationKind
from wireproof_simulator.sections import choose


class Drain(OperationKind):
    name, figure, is_final = "drain", ("time_to_drain", "Time to drain"), True
    scopes = ("machine", "rack", "zone")

    def carry_out(self, job: Job) -> Process:
        machines, worlds, fewest = job.machines(), job.worlds.values(), math.inf
        job.obstacle = lambda: "; ".join(filter(None, (world.drain_obstacle(machines) for world in worlds)))
        while left := sum(world.drain(machines) for world in worlds):
            if left < fewest:
                fewest, job.active_until = left, job.simulation.now
            yield job.simulation.timeout(LOOK_SECONDS)


def _healthy_or_time(value: Any) -> Any:
    text = str(value).strip()
    return choose(text, ["healthy"]) if text[:1].isalpha() else units.seconds(value)


def _count_or_place(value: Any) -> Any:
    text = str(value).strip()
    if text.isdecimal() and len(text) < 10 and int(text):
        return int(text)
    if text.casefold() not in ("rack", "zone"):
        raise ValueError("give a number of machines, `rack` or `zone`")
    return text.casefold()


class RollingRestart(OperationKind):
    name, figure, chaos_scope = "rolling_restart", ("time_to_restart", "Time to restart"), "zone"
    scopes = ("machine", "rack", "zone", "service")
    down: units.Period = Field(examples=["2m"])
    wait: Annotated[Literal["healthy"] | float, BeforeValidator(_healthy_or_time)] = "healthy"
    at_once: Annotated[int | Literal["rack", "zone"], BeforeValidator(_count_or_place)] = 1

    @classmethod
    def draw(cls, dice: random.Random) -> dict[str, Any]:
        return {"down": f"{dice.randint(2, 60)}s", "wait": dice.choice(["healthy", f"{dice.randint(0, 30)}s"])}

    def carry_out(self, job: Job) -> Process:
        machines, done = job.machines(), 0
        last: Sequence[Machine] = ()
        for batch in self._batches(machines):
            if self.wait == "healthy":
                yield from job.await_clearing(partial(_ailment, job, last, done, len(machines)))
            elif last:
                job.active_until = job.simulation.now + self.wait
                yield job.simulation.timeout(self.wait)
            job.active_until = job.simulation.now + self.down
            job.obstacle = partial("it has restarted {:,} of {:,} machines".format, done, len(machines))
            yield from job.faults.take_down(batch, self.down)
            last, done = batch, done + len(batch)
        if self.wait == "healthy":
            yield from job.await_clearing(partial(_ailment, job, last, done, len(machines)))

    def _batches(self, machines: Sequence[Machine]) -> list[list[Machine]]:
        batches: dict[int, list[Machine]] = {}
        for position, machine in enumerate(machines):
            key = position // self.at_once if isinstance(self.at_once, int) else getattr(machine.site, self.at_once)
            batches.setdefault(key, []).append(machine)
        return list(batches.values())


def _ailment(job: Job, restarted: Sequence[Machine], done: int, total: int) -> str:
    ailments = [f"{machine} is not running" for machine in restarted if not machine.running]
    ailment = next(filter(None, (*ailments, *(world.ailment(restarted) for world in job.worlds.values()))), "")
    return ailment and f"after {done:,} of {total:,} machines it waits for the cluster to be healthy, and {ailment}"


class Set(OperationKind):
    name = "set"

    def carry_out(self, job: Job) -> Process:
        for name, values in job.operation.changes.items():
            while obstacle := job.worlds[name].change(values):
                job.obstacle = partial(str, obstacle)
                yield job.simulation.timeout(LOOK_SECONDS)


OPERATION_KINDS: Mapping[str, type[OperationKind]] = {kind.name: kind for kind in (Drain, RollingRestart, Set)}
