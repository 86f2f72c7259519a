"""The deliberately broken variants of each built-in suite: servers, or inputs."""

from typing import Any

from wireproof_conformance.engine.authoring.suite import load_suite, suite_names
from wireproof_reference.defects import Defects
from wireproof_reference.services import SERVICES, load_service


def suites_with_defects() -> list[str]:
    return [*SERVICES, *(name for name in suite_names() if name not in SERVICES and load_suite(name).defects)]


def defects_of(name: str) -> Defects[Any]:
    own = load_suite(name).defects if name not in SERVICES and name in suite_names() else None
    found: Defects[Any] = (own or load_service(name).defects)()
    return found
