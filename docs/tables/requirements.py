"""The requirements of a suite."""

from tables import as_text, markdown_table
from wireproof_conformance.engine.authoring.requirements import Impact, Requirement
from wireproof_conformance.engine.authoring.suite import load_suite

_SWITCHES = {Impact.SAFE: "", Impact.STATEFUL: "`--disposable`", Impact.HAZARDOUS: "`--hazards`"}


def table(suite: str, _earlier: str) -> str:
    return markdown_table(("Id", "Level", "Requirement", "Needs"), map(_row, load_suite(suite).requirements))


def _row(requirement: Requirement) -> list[str]:
    needs = ["`--exec`"] if requirement.launches else []
    # A target that wireproof starts is disposable already.
    if not (needs and requirement.impact is Impact.STATEFUL):
        needs.append(_SWITCHES[requirement.impact])
    return [requirement.id, str(requirement.level), as_text(requirement.text), " ".join(needs)]
