"""The conformance engine. It knows no protocol; these are the names that a suite is written with."""

from wireproof_conformance.engine.authoring.expect import expect, show
from wireproof_conformance.engine.authoring.generate import for_all, run_machine
from wireproof_conformance.engine.authoring.outcomes import Failed, Inconclusive, NotRun, TargetLost, Unsupported
from wireproof_conformance.engine.authoring.preparation import once
from wireproof_conformance.engine.authoring.requirements import MAY, MUST, SHOULD, Impact, requirement
from wireproof_conformance.engine.authoring.run import Run
from wireproof_conformance.engine.authoring.suite import CaseRules, FoundCases, Session, Suite, reference_command
from wireproof_conformance.engine.options.common import CheckOptions, ContainerNeeds
from wireproof_conformance.engine.options.declaration import Scope, Use, option
from wireproof_conformance.engine.transcript import Entry

__all__ = [
    "MAY",
    "MUST",
    "SHOULD",
    "CaseRules",
    "CheckOptions",
    "ContainerNeeds",
    "Entry",
    "Failed",
    "FoundCases",
    "Impact",
    "Inconclusive",
    "NotRun",
    "Run",
    "Scope",
    "Session",
    "Suite",
    "TargetLost",
    "Unsupported",
    "Use",
    "expect",
    "for_all",
    "once",
    "option",
    "reference_command",
    "requirement",
    "run_machine",
    "show",
]
