"""Updates to the XR, and its deletion."""

from collections.abc import Iterator, Mapping

from wireproof_conformance.composition.checks.missing_values import MissingValues
from wireproof_conformance.composition.life.deletion import uses, waves
from wireproof_conformance.composition.life.record import Theme
from wireproof_conformance.composition.session import CompositionSession, listed
from wireproof_conformance.engine import MUST, SHOULD, Failed, Unsupported, requirement
from wireproof_protos.wellknown import Object
from wireproof_reference.crossplane.objects import dig, group_and_kind, mapping, text
from wireproof_reports.summary import some

_UPDATES = (Theme.GIVEN_UPDATE, Theme.TRIED_UPDATE)


@requirement(
    "XCO-UPD-001",
    MUST,
    "When the XR is updated, no existing resource's key is reused for a resource of another kind.",
    consequence="Crossplane forgets the old resource without deleting it, so it runs on unmanaged.",
)
def test_an_update_leaves_nothing_behind(session: CompositionSession) -> None:
    session.require_a_whole_life()
    for record in session.reconciles(*_UPDATES):
        before = record.before.resources
        if left := [
            f"{k} turns from {before[k].applied['kind']} into {record.prepared[k]['kind']}" for k in record.orphaned
        ]:
            raise session.failure(record, "The existing resources", "a new key for a new kind", left)


@requirement(
    "XCO-UPD-002",
    SHOULD,
    "An update that the XRD allows leads to no refused resource and no missing value.",
    consequence="The user's change is accepted, and then does not take effect or sends nonsense to a provider.",
)
def test_allowed_updates_work(session: CompositionSession) -> None:
    session.require_a_whole_life(accepted=True)
    missing = MissingValues(session.scenario)
    known = set(missing.of(session.end, lasting=True))
    broken = {}
    for chapter in session.told(Theme.TRIED_UPDATE):
        end = chapter.last
        # A FATAL result is how a pipeline declines a setting.
        refusals = [(key, each) for key, each in end.refusals if not chapter.any_text or "oldSelf" in each.problem]
        findings = [f"{key or 'the XR'}: {each}" for key, each in refusals]
        findings += [each for each in missing.of(end, lasting=True) if each not in known]
        if findings:
            broken[chapter.title] = end, findings
    if broken:
        (end, findings), others = next(iter(broken.values())), list(broken)[1:]
        likewise = [f"likewise when {some(others)}"] if others else []
        raise session.failure(
            end,
            "The pipeline's output",
            "resources that the API server accepts, with no missing value",
            [listed(findings, 3), *likewise],
        )


@requirement(
    "XCO-UPD-003",
    SHOULD,
    "Removing an item from a list in the XR deletes that item's resource, and no other.",
    consequence="The last resource is deleted, and each of the others is rewritten with the settings of the next.",
)
def test_keys_do_not_shift(session: CompositionSession) -> None:
    session.require_a_whole_life()
    steady = session.end.desired

    def content(body: Object) -> Object:
        return {key: value for key, value in body.items() if key != "metadata"} | {
            "name": text(body, "metadata", "name")
        }

    for record in session.reconciles(*_UPDATES):
        for gone in (key for key in record.deleted if key in steady):
            for key, body in record.desired.items():
                was, now, lost = (content(each) for each in (steady.get(key, body), body, steady[gone]))
                if was != now and (now == lost or now | {"name": ""} == lost | {"name": ""} != was | {"name": ""}):
                    found = f"{gone} is deleted, and {key} gets its settings"
                    raise session.failure(
                        record, "The existing resources", "keys that do not depend on position", [found]
                    )


def _failure_in_deletion(session: CompositionSession, expected: str, findings: list[str]) -> Failed:
    session.failed_in_deletion.append(session.run.requirement_id)
    return Failed("The resources, when the XR is deleted", expected=expected, received=listed(findings), exchange=())


@requirement(
    "XCO-DEL-001",
    MUST,
    "The Usages among the composed resources form no cycle.",
    consequence="Each resource waits for the other to go first, so none of them is ever deleted.",
)
def test_everything_can_be_deleted(session: CompositionSession) -> None:
    session.require_a_whole_life()
    bodies = session.end.prepared
    if not (declared := list(uses(bodies))):
        raise Unsupported("No Usage ties two of the XR's resources together.")
    if stuck := waves(bodies)[1]:
        circle = [f"{each.used} waits for {each.user}" for each in declared if each.usage in stuck]
        raise _failure_in_deletion(session, "all of them to be deleted", circle)


@requirement(
    "XCO-DEL-002",
    SHOULD,
    "A resource that is managed with another resource's credentials is deleted before that resource, or is left in "
    "place.",
    consequence="Crossplane deletes all resources at once. "
    "When the cluster or server is gone, the resources that ran on it hang in deletion.",
)
def test_dependents_go_first(session: CompositionSession) -> None:
    session.require_a_whole_life()
    bodies = session.end.prepared
    if not (dependents := list(_dependents(bodies))):
        raise Unsupported("No resource gets its credentials from another.")
    protected = {each.user for each in uses(bodies)}
    if early := [
        f"{key} needs {host}, and no Usage says so"
        for key, host in dependents
        if key not in protected and _is_deleted(bodies[key])
    ]:
        raise _failure_in_deletion(session, "a Usage, or a policy that leaves it in place", early)


def _dependents(bodies: Mapping[str, Object]) -> Iterator[tuple[str, str]]:
    """Each resource whose ProviderConfig reads the connection Secret of another, with that other."""
    writers = {text(body, "spec", "writeConnectionSecretToRef", "name"): key for key, body in bodies.items()}
    for config in (body for body in bodies.values() if body["kind"].endswith("ProviderConfig")):
        credentials = mapping(config, "spec", "credentials")
        secret = text(credentials, "secretRef", "name") or text(credentials, "connectionSecretRef", "name")
        for key, body in bodies.items() if secret and secret in writers else ():
            of_the_provider = f".{group_and_kind(body)[0]}".endswith(f".{group_and_kind(config)[0]}")
            if of_the_provider and text(body, "spec", "providerConfigRef", "name") == text(config, "metadata", "name"):
                yield key, writers[secret]


def _is_deleted(body: Object) -> bool:
    policies = dig(body, "spec", "managementPolicies") or ["*"]
    return text(body, "spec", "deletionPolicy") != "Orphan" and any(each in ("*", "Delete") for each in policies)
