"""What a team has accepted about its server: what passes, what is known to fail and what is waived.

A key is a requirement's id or, in a project, ID@CASE. An id alone stands for each case that has no entry of its own.
"""

from collections.abc import Callable
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, JsonValue, model_validator

from wireproof_reports.model import Report, Result, Status, split_key

Reason = Annotated[str, Field(min_length=1)]


class KnownFailure(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    reason: Reason
    counterexample: JsonValue = None

    @model_validator(mode="before")
    @classmethod
    def _reason_alone(cls, value: Any) -> Any:
        return {"reason": value} if isinstance(value, str) else value


class Baseline(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, populate_by_name=True)

    format: Literal["wireproof.baseline/1"] = Field(default="wireproof.baseline/1", alias="schema")
    suite: str
    # A heading with nothing under it reads as null.
    known_failures: Annotated[dict[str, KnownFailure], BeforeValidator(lambda value: value or {})] = {}
    waivers: Annotated[dict[str, Reason], BeforeValidator(lambda value: value or {})] = {}
    passed: Annotated[list[str], BeforeValidator(lambda value: value or [])] = []

    @model_validator(mode="after")
    def _one_expectation_each(self) -> "Baseline":
        if both := sorted(set(self.passed) & set(self.known_failures)):
            raise ValueError(f"{', '.join(both)} is under both passed and known_failures; keep one")
        return self

    @property
    def keys(self) -> set[str]:
        return {*self.passed, *self.known_failures, *self.waivers}

    def waiver(self, result: Result) -> str | None:
        return self.waivers.get(result.key) or self.waivers.get(result.id)

    def known_key(self, key: str) -> str | None:
        """The entry of `known_failures` that covers this key."""
        if key in self.passed:
            return None
        return next((each for each in (key, split_key(key)[0]) if each in self.known_failures), None)

    def passed_before(self, result: Result) -> bool:
        return result.key in self.passed or (result.id in self.passed and result.key not in self.known_failures)

    def counterexamples(self, *cases: str) -> dict[str, JsonValue]:
        """By requirement: those for all cases, overridden by those of each of these in turn."""
        stored = [(*split_key(key), known.counterexample) for key, known in self.known_failures.items()]
        return {
            id_: value for wanted in ("", *cases) for id_, case, value in stored if case == wanted and value is not None
        }

    def only(self, wanted: Callable[[str], bool]) -> "Baseline":
        """With the entries whose keys are wanted."""
        return Baseline(
            suite=self.suite,
            known_failures={key: known for key, known in self.known_failures.items() if wanted(key)},
            waivers={key: reason for key, reason in self.waivers.items() if wanted(key)},
            passed=list(filter(wanted, self.passed)),
        )

    def updated(self, report: Report, left_out: Callable[[str], bool] = lambda key: False) -> "Baseline":
        """The baseline that `report` meets. Entries whose keys were `left_out` of the run stay as they are."""
        kept = self.only(left_out)
        passed, known = set(kept.passed), dict(kept.known_failures)
        present = {key for part in report.parts for key in (part.id, part.key)}
        # When a case is renamed, or the first one is added, the reason follows its failure.
        orphans = {split_key(k)[0]: v for k, v in self.known_failures.items() if not (k in present or left_out(k))}
        fresh: dict[str, KnownFailure] = {}
        for part in report.parts:
            key = self.known_key(part.key)
            if left_out(part.key) or part.status.open:
                # A reason that someone wrote outlives a run that did not look.
                if key:
                    known[key] = self.known_failures[key]
            elif self.waiver(part):
                continue
            elif part.status is Status.PASSED:
                passed.add(part.key)
            elif part.status is Status.FAILED:
                before = self.known_failures[key] if key else orphans.get(part.id)
                failure = KnownFailure(
                    reason=before.reason if before else part.message or "Failed.",
                    counterexample=part.failure.counterexample if part.failure else None,
                )
                fresh.setdefault(key or part.key, failure)
        known |= fresh
        place = {result.id: position for position, result in enumerate(report.results)}

        def in_order(keys: set[str]) -> list[str]:
            return sorted(keys, key=lambda key: (place.get(split_key(key)[0], len(place)), key))

        return Baseline(
            suite=self.suite,
            known_failures={key: known[key] for key in in_order(set(known))},
            waivers={key: reason for key, reason in self.waivers.items() if key in present or left_out(key)},
            passed=in_order(passed - set(known)),
        )
