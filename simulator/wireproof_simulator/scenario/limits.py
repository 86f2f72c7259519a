"""The limits that a scenario sets on its own figures."""

from collections.abc import Callable, Sequence
from typing import Any

from wireproof_protos.errors import InputError, suggestion
from wireproof_reports.quantities import format_quantity
from wireproof_reports.simulation import Figure, InvariantResult, Unit, ViolationResult
from wireproof_simulator import units
from wireproof_simulator.scenario.setup import Setup

_READERS: dict[Unit, Callable[[Any], float]] = {
    "seconds": units.seconds,
    "bytes": units.size,
    "bytes-per-second": units.rate,
    "share": units.fraction,
    "per-second": lambda value: units.number(str(value).removesuffix("/s")),
    "count": units.number,
    "ratio": units.number,
}


class Limits:
    """A bound is read in the unit of its figure, so it can be checked only once the worlds exist."""

    def __init__(self, setup: Setup, figures: Sequence[Figure]) -> None:
        def error(name: str, problem: str) -> InputError:
            return InputError(f"{setup.limit_places[name]}: {problem}")

        limits = self._limits = setup.scenario.limits
        self._bounds: dict[str, dict[str, float]] = {}
        known = {figure.name: figure.unit for figure in figures}
        for name, limit in limits.items():
            if name not in known:
                hint = f"{suggestion(name, known)} It has {', '.join(known)}."
                raise error(name, f"this scenario has no such figure.{hint}")
            bounds = self._bounds[name] = {}
            for side, text in limit.model_dump(include={"min", "max"}, exclude_none=True).items():
                try:
                    bounds[side] = _READERS[known[name]](text)
                except ValueError as problem:
                    raise error(name, f"{side}: {problem}.") from None
            if len(bounds) == 2 and bounds["min"] > bounds["max"]:
                raise error(name, "`min` is above `max`, so nothing could pass.")

    def judge(self, figures: Sequence[Figure], now: float, *, cut_short: bool) -> list[InvariantResult]:
        by_name = {figure.name: figure for figure in figures}
        return [self._judge(by_name[name], now, cut_short) for name in self._limits]

    def _judge(self, figure: Figure, now: float, cut_short: bool) -> InvariantResult:
        bounds, value = self._bounds[figure.name], figure.value
        words = {"min": "at least", "max": "at most"}
        wanted = " and ".join(f"{words[side]} {format_quantity(bound, figure.unit)}" for side, bound in bounds.items())
        result = InvariantResult(
            name=figure.name, status="not-run", kind="limit", text=f"{figure.label}: {wanted}.", world=figure.world
        )
        if cut_short:
            return result
        if value is None:
            found = "there was nothing to measure" + (figure.note and f" ({figure.note})")
            if self._limits[figure.name].optional:
                return result.model_copy(update={"note": found})
        else:
            found = f"it was {format_quantity(value, figure.unit)}"
            if bounds.get("min", value) <= value <= bounds.get("max", value):
                return result.model_copy(update={"status": "passed", "note": found})
            if any(
                format_quantity(value, figure.unit) == format_quantity(each, figure.unit) for each in bounds.values()
            ):
                found += f" ({value!r} before rounding)"
        violation = ViolationResult(time=now, subject=figure.name, message=found, last_events=[])
        return result.model_copy(
            update={"status": "failed", "note": found, "violations": [violation], "violation_count": 1}
        )
