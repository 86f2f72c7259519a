"""What a conformance run found. Every output format is a rendering of this one model."""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime
from enum import StrEnum
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue, computed_field

from wireproof_reports.timeline import Timeline

LEFT_OUT = "Left out by --only or --skip."


class Level(StrEnum):
    MUST = "MUST"
    SHOULD = "SHOULD"
    MAY = "MAY"


class Status(StrEnum):
    """In the order in which a reader wants to see them."""

    FAILED = "failed"
    INCONCLUSIVE = "inconclusive"
    NOT_RUN = "not-run"
    UNSUPPORTED = "unsupported"
    PASSED = "passed"

    @property
    def open(self) -> bool:
        """Whether the requirement may still apply and be broken."""
        return self in (Status.NOT_RUN, Status.INCONCLUSIVE)

    @property
    def judged(self) -> bool:
        return self in (Status.PASSED, Status.FAILED)


class Verdict(StrEnum):
    CONFORMANT = "conformant"
    PARTIAL = "partial"
    NONCONFORMANT = "nonconformant"


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, populate_by_name=True, use_attribute_docstrings=True)


class Step(Record):
    """One message of an exchange, or something done to the target."""

    direction: Literal["sent", "received", "note"]
    title: str
    body: str = ""


class Failure(Record):
    subject: str
    """What was looked at."""
    expected: str
    received: str
    consequence: str = ""
    """What the real peer would do about it."""
    exchange: list[Step] = []
    counterexample: JsonValue = None
    """The smallest generated value that fails."""
    repeat: str = ""
    """The command that runs this check again."""
    saved_as: str = ""
    """The file for `wireproof replay`."""


class Result(Record):
    id: str
    level: Level
    status: Status
    message: str = ""
    area: str = ""
    text: str = ""
    """The requirement's sentence."""
    option: str = ""
    """The option that would get the requirement judged."""
    blocked_by: str = ""
    """The requirement whose result kept this check from running."""
    target_gone: bool = False
    """The target was lost during or before this check, and did not come back."""
    failure: Failure | None = None
    seconds: float = 0.0
    case: str = ""
    """For an item of `cases`: the name of its case."""
    cases: list["Result"] = []
    """In a project, the result in each case. The fields above are then those of the gravest."""

    @property
    def key(self) -> str:
        """How a baseline and the gate name it."""
        return key_of(self.id, self.case)

    @property
    def held_back(self) -> bool:
        """Whether it was the user's options, and nothing that the target did, that kept the check from running."""
        by_choice = self.option or self.message == LEFT_OUT
        return self.status is Status.NOT_RUN and bool(by_choice) and not self.blocked_by

    @property
    def parts(self) -> list["Result"]:
        return self.cases or [self]


def key_of(requirement_id: str, case: str) -> str:
    return f"{requirement_id}@{case}" if case else requirement_id


def split_key(key: str) -> tuple[str, str]:
    """The requirement's id, and the case if there is one."""
    requirement_id, _, case = key.partition("@")
    return requirement_id, case


class Problem(Record):
    """One reason why the gate failed."""

    id: str = ""
    case: str = ""
    kind: Literal[
        "failure",
        "not-judged",
        "target-gone",
        "fixed",
        "unknown-id",
        "lost-coverage",
        "incomplete",
        "interrupted",
        "out-of-time",
        "nothing-ran",
        "could-not-run",
    ]
    message: str

    @property
    def key(self) -> str:
        return key_of(self.id, self.case)


class Gate(Record):
    problems: list[Problem] = []
    excused: dict[str, str] = {}
    """The reason, by id or id@case, for each failure that the baseline knows or waives."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def passed(self) -> bool:
        return not self.problems


class Log(Record):
    """The output of one process that wireproof started."""

    command: str
    ending: str
    output: str


class Coverage(Record):
    musts: int
    judged: int
    unsupported: int

    def __str__(self) -> str:
        rest = f", {self.unsupported} not applicable" if self.unsupported else ""
        return f"{self.judged} of {self.musts} MUSTs judged{rest}"


class Implementation(Record):
    name: str
    version: str = ""

    def __str__(self) -> str:
        return f"{self.name} {self.version}".strip()


class Case(Record):
    """One run of a project: a target with one set of inputs."""

    name: str
    target: str = ""
    """The name of its target, which is also the `case` of what is judged once for all of that target's cases."""
    suite: str
    command: str
    """The `wireproof check` that it stands for."""
    facts: dict[str, str] = {}
    error: str = ""
    """Why it could not run."""
    seconds: float = 0.0


class Report(Record):
    """The result of checking one target against one suite, or of checking a whole project."""

    format: Literal["wireproof.report/1"] = Field(default="wireproof.report/1", alias="schema")
    suite: str
    """Several are joined by +."""
    target: str
    implementation: Implementation | None = None
    seed: int
    title: str = ""
    scope: str = ""
    """What the suite covers, and what it does not."""
    wireproof_version: str = ""
    started_at: datetime | None = None
    seconds: float = 0.0
    interrupted: bool = False
    out_of_time: bool = False
    """The run was ended by its deadline."""
    facts: dict[str, str] = {}
    """What the run learnt about the target."""
    notes: list[str] = []
    cases: list[Case] = []
    results: list[Result]
    timelines: list[Timeline] = []
    gate: Gate = Gate()
    logs: list[Log] = []

    @computed_field  # type: ignore[prop-decorator]
    @property
    def verdict(self) -> Verdict:
        return verdict_of(self.results)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def coverage(self) -> Coverage:
        musts = self.count(Level.MUST)
        judged = musts[Status.PASSED] + musts[Status.FAILED]
        return Coverage(musts=musts.total(), judged=judged, unsupported=musts[Status.UNSUPPORTED])

    @property
    def cut_short(self) -> bool:
        return self.interrupted or self.out_of_time

    @property
    def judged_any(self) -> bool:
        return any(result.status.judged for result in self.parts)

    @property
    def parts(self) -> list[Result]:
        """One result for each requirement and case."""
        return [part for result in self.results for part in result.parts]

    def count(self, level: Level | None = None) -> Counter[Status]:
        return Counter(result.status for result in self.results if level in (None, result.level))

    def having(self, *statuses: Status) -> list[Result]:
        """Results with these statuses, the gravest first."""
        return by_gravity(result for result in self.results if result.status in statuses)

    def __getitem__(self, requirement_id: str) -> Result:
        return {result.id: result for result in self.results}[requirement_id]


def verdict_of(results: Sequence[Result]) -> Verdict:
    musts = {result.status for result in results if result.level is Level.MUST}
    if Status.FAILED in musts:
        return Verdict.NONCONFORMANT
    if any(status.open for status in musts) or not any(result.status.judged for result in results):
        return Verdict.PARTIAL
    return Verdict.CONFORMANT


def by_gravity(results: Iterable[Result]) -> list[Result]:
    return sorted(results, key=lambda r: (list(Status).index(r.status), list(Level).index(r.level)))
