"""What a team has accepted about its server: what passes, what is known to fail and what is waived."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, JsonValue, model_validator

from wireproof_reports.model import Report, Status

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

    def updated(self, report: Report, kept: frozenset[str] = frozenset()) -> "Baseline":
        """The baseline that `report` meets. Entries for the ids in `kept` stay as they are."""
        passed, known = [], {}
        for result in report.results:
            before = self.known_failures.get(result.id)
            if result.id in kept or result.status.open:
                # A reason that someone wrote outlives a run that did not look.
                if before:
                    known[result.id] = before
                elif result.id in kept and result.id in self.passed:
                    passed.append(result.id)
            elif result.id in self.waivers:
                continue
            elif result.status is Status.PASSED:
                passed.append(result.id)
            elif result.status is Status.FAILED:
                known[result.id] = KnownFailure(
                    reason=before.reason if before else result.message or "Failed.",
                    counterexample=result.failure.counterexample if result.failure else None,
                )
        ids = {result.id for result in report.results}
        waivers = {id_: reason for id_, reason in self.waivers.items() if id_ in ids}
        return Baseline(suite=self.suite, passed=passed, known_failures=known, waivers=waivers)
