"""Ways to make a case simpler. Each yields candidates, the boldest first."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from wireproof_reports.sweep import RunResult
from wireproof_simulator.faults.kind import Fault
from wireproof_simulator.operations.kind import Operation
from wireproof_simulator.scenario.registry import world_kinds
from wireproof_simulator.sweep.case import Case
from wireproof_simulator.units import seconds, time_text

SLACK_SECONDS = 60
"""Left after a violation, which may come a little later in a simpler case."""
WARM_UP_SECONDS = 20


def ended_at_the_violation(case: Case, run: RunResult) -> Iterator[Case]:
    faults = [fault for fault in case.faults if fault.at <= run.simulated_seconds]
    end = math.ceil(run.simulated_seconds) + SLACK_SECONDS
    if end < seconds(case.data["duration"]):
        yield replace(case, data=case.data | {"duration": time_text(end)}, faults=faults)
    yield replace(case, faults=faults)


def fewer_faults(case: Case, run: RunResult) -> Iterator[Case]:
    """Delta debugging: without all of them, a half, a quarter and so on, down to each single one."""
    faults, size = case.faults, len(case.faults)
    while size:
        for start in range(0, len(faults), size):
            yield replace(case, faults=[*faults[:start], *faults[start + size :]])
        size //= 2


def fewer_worlds(case: Case, run: RunResult) -> Iterator[Case]:
    for world in case.variant.setup.sections:
        yield replace(case, data={key: value for key, value in case.data.items() if key != world})


def narrower_faults(case: Case, run: RunResult) -> Iterator[Case]:
    sites = case.variant.setup.sites
    for position, fault in enumerate(case.faults):
        if len(fault.targets) > 1:
            for target in fault.targets:
                others = tuple(each for each in fault.targets if each != target)
                yield _with_fault(case, position, replace(fault, targets=others))
        elif fault.scope in ("zone", "rack"):
            within = [index for index, site in enumerate(sites) if getattr(site, fault.scope) in fault.targets]
            for machine in within[:3]:
                yield _with_fault(case, position, replace(fault, scope="machine", targets=(machine,)))


def less_load(case: Case, run: RunResult) -> Iterator[Case]:
    for keys in ([name, *path.split(".")] for name, world in world_kinds().items() for path in world.loads):
        count: Any = case.data
        for key in keys:
            count = count.get(key) if isinstance(count, dict) else None
        for fewer in sorted({1, count // 4, count // 2} - {0}) if isinstance(count, int) and count > 1 else ():
            yield replace(case, data=_with_value(case.data, keys, fewer))


def earlier_faults(case: Case, run: RunResult) -> Iterator[Case]:
    idle = math.floor(min((fault.at for fault in case.faults), default=0)) - WARM_UP_SECONDS
    for shift in (idle, idle // 2) if idle > WARM_UP_SECONDS else ():
        yield replace(case, faults=[replace(fault, at=round(fault.at - shift, 6)) for fault in case.faults])


def rounder_times(case: Case, run: RunResult) -> Iterator[Case]:
    yield replace(case, faults=[_rounded(fault) for fault in case.faults])
    for position, fault in enumerate(case.faults):
        yield _with_fault(case, position, _rounded(fault))


def _rounded(fault: Fault | Operation) -> Fault | Operation:
    if isinstance(fault, Operation):
        return replace(fault, at=round(fault.at))
    return replace(fault, at=round(fault.at), lasts=max(1, round(fault.lasts)) if fault.lasts < math.inf else math.inf)


def _with_fault(case: Case, position: int, fault: Fault | Operation) -> Case:
    return replace(case, faults=[*case.faults[:position], fault, *case.faults[position + 1 :]])


def _with_value(data: dict[str, Any], keys: Sequence[str], value: int) -> dict[str, Any]:
    return data | {keys[0]: _with_value(data[keys[0]], keys[1:], value) if keys[1:] else value}
