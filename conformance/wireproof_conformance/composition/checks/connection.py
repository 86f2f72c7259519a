"""Whether connection details arrive."""

from wireproof_conformance.composition.session import CompositionSession
from wireproof_conformance.engine import MUST, SHOULD, NotRun, Unsupported, requirement
from wireproof_reference.crossplane.caller.composites import is_modern
from wireproof_reference.crossplane.objects import dig, mapping
from wireproof_reports.summary import some

_SECRET = "writeConnectionSecretToRef"


def _listed_keys(session: CompositionSession) -> set[str]:
    return set(map(str, dig(session.scenario.definition, "spec", "connectionSecretKeys") or ()))


@requirement(
    "XCO-CON-001",
    MUST,
    "The XR's connection details reach a Secret.",
    consequence="The XR becomes Ready, but the Secret that its user waits for is missing or lacks the key.",
)
def test_details_reach_a_secret(session: CompositionSession) -> None:
    session.require_a_whole_life()
    end, scenario = session.end, session.scenario
    composite, details, allowed = end.after.composite, set(end.details), _listed_keys(session)
    if not details:
        raise Unsupported("The pipeline returns no connection details for the XR.")
    problem = ""
    if is_modern(composite):
        secrets = [body for body in end.prepared.values() if body["kind"] == "Secret"]
        lost = details - {key for body in secrets for member in ("data", "stringData") for key in mapping(body, member)}
        if lost and scenario.may_be_namespaced:
            raise NotRun("Only the XRD tells whether the XR is a legacy one, which has a Secret.", option="--xrd")
        problem = f"{some(sorted(lost))}: only a legacy XR has a Secret of its own. Compose one" if lost else ""
    elif dig(scenario.example, "spec", _SECRET) and not dig(composite, "spec", _SECRET):
        problem = "the claim asks for a Secret, but the Composition has no writeConnectionSecretsToNamespace"
    elif allowed - details and details - allowed and allowed:
        problem = (
            f"the XRD's connectionSecretKeys let {some(sorted(allowed - details))} through, "
            f"but the pipeline returns {some(sorted(details - allowed))}"
        )
    if problem:
        raise session.failure(end, "The XR's connection details", "a Secret that holds them", [problem])


@requirement(
    "XCO-CON-002",
    SHOULD,
    "Connection details have a source, and are the keys that the XRD lists.",
    consequence="The Secret lacks that key, and no error says so.",
)
def test_details_are_complete(session: CompositionSession) -> None:
    session.require_a_whole_life(accepted=True)
    end, allowed = session.end, _listed_keys(session)
    composite, details = end.after.composite, set(end.details)
    read = {key for key, _ in session.life.providers.reads.details if key in end.prepared}
    if not (details or allowed or read):
        raise Unsupported("The XR has no connection details.")
    problems = [
        f"those of {key} are read, but it has no {_SECRET}"
        for key in sorted(filter(None, read))
        if not dig(end.prepared[key], "spec", _SECRET)
    ]
    if not is_modern(composite):
        if details and not dig(composite, "spec", _SECRET):
            problems.append(f"the XR has no {_SECRET}, and the Composition no writeConnectionSecretsToNamespace")
        if allowed and details - allowed:
            problems.append(f"the XRD's connectionSecretKeys leave out {some(sorted(details - allowed))}")
        if allowed - details:
            problems.append(f"the XRD lists {some(sorted(allowed - details))}, which the pipeline does not return")
    if problems:
        raise session.failure(end, "The XR's connection details", "each key in the Secret", problems)
