"""What changed between two runs, by requirement and case."""

import json
from dataclasses import dataclass
from enum import StrEnum

from wireproof_reports import markdown, summary
from wireproof_reports.model import Report, Result, Status


class Kind(StrEnum):
    REGRESSION = "regression"
    LOST_COVERAGE = "lost-coverage"
    FIXED = "fixed"
    NEWLY_PASSED = "newly-passed"
    OTHER = "other"


@dataclass(frozen=True)
class Change:
    result: Result
    """As it is now or, if it is gone, as it was."""
    before: Status | None
    after: Status | None

    @property
    def kind(self) -> Kind:
        if self.after is Status.FAILED:
            return Kind.REGRESSION
        if self.after is Status.PASSED:
            return Kind.FIXED if self.before is Status.FAILED else Kind.NEWLY_PASSED
        # A failure that is merely no longer looked at has not been fixed.
        unjudged = self.before is Status.FAILED and self.after is not Status.UNSUPPORTED
        return Kind.LOST_COVERAGE if self.before is Status.PASSED or unjudged else Kind.OTHER

    @property
    def movement(self) -> str:
        return f"{self.before or 'absent'} -> {self.after or 'absent'}"

    @property
    def detail(self) -> str:
        return (summary.explanation(self.result) if self.after not in (None, Status.PASSED) else "") or self.result.text


@dataclass(frozen=True)
class Diff:
    old: Report
    new: Report
    changes: list[Change]

    @property
    def worse(self) -> bool:
        return any(change.kind in (Kind.REGRESSION, Kind.LOST_COVERAGE) for change in self.changes)

    @property
    def headline(self) -> str:
        kinds = [change.kind for change in self.changes]
        return ", ".join(f"{kinds.count(kind)} {kind}" for kind in Kind if kind in kinds) or "no change"

    @property
    def sides(self) -> list[str]:
        return [
            f"{label}: {run.verdict}, {run.coverage}; seed {run.seed}; {run.implementation or run.target}"
            for label, run in (("before", self.old), ("after", self.new))
        ]


def compare(old: Report, new: Report) -> Diff:
    # Against a run without cases, a project counts by its result for each requirement.
    by_case = bool(old.cases and new.cases)
    before, after = ({r.key: r for r in (report.parts if by_case else report.results)} for report in (old, new))
    changes = [
        Change(result, before[key].status if key in before else None, after[key].status if key in after else None)
        for key, result in (before | after).items()
    ]
    moved = [change for change in changes if change.before is not change.after]
    return Diff(old, new, sorted(moved, key=lambda change: list(Kind).index(change.kind)))


def render_text(diff: Diff) -> str:
    lines = [
        f"{c.kind.upper():<14}{summary.one_line(f'{c.result.key} ({c.result.level}) {c.movement}: {c.detail}')}"
        for c in diff.changes
    ]
    return "\n".join([*lines, *map(summary.one_line, diff.sides), diff.headline])


def render_markdown(diff: Diff) -> str:
    rows = [[c.kind, c.result.key, c.result.level, c.movement, c.detail] for c in diff.changes]
    table = [markdown.table(["Change", "Id", "Level", "Status", "Detail"], rows)] if rows else []
    return "\n\n".join([f"## {markdown.escape(diff.new.suite)}: {diff.headline}", markdown.bullets(diff.sides), *table])


def render_json(diff: Diff) -> str:
    changes = [
        {"kind": c.kind, "before": c.before, "after": c.after}
        | c.result.model_dump(include={"id", "case", "level", "message"})
        for c in diff.changes
    ]
    return json.dumps({"schema": "wireproof.diff/1", "worse": diff.worse, "changes": changes}, indent=2)
