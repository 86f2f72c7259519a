"""The shape of what the function adds to the desired state. What it only passes on is not its fault."""

import math
from collections.abc import Iterator
from typing import Any

from wireproof_conformance.crossplane.checks.transport import SERVED
from wireproof_conformance.crossplane.compare import ABSENT, Difference, Path, differences, path_text, shown
from wireproof_conformance.crossplane.connection_details import is_connection_secret
from wireproof_conformance.crossplane.session import FunctionSession
from wireproof_conformance.crossplane.turns import Turn
from wireproof_conformance.engine import MUST, SHOULD, Failed, Unsupported, requirement, show
from wireproof_protos.wellknown import Object, from_struct
from wireproof_reference.crossplane.caller.apply import valid_name
from wireproof_reference.crossplane.objects import dig, group_and_kind, text

_VERSION = ("metadata", "resourceVersion")


def _fail(turn: Turn, path: Path, expected: str, received: Any) -> Failed:
    subject = f"{path_text(path)} from {turn.name}"
    return Failed(subject, expected=expected, received=shown(received), exchange=turn.final.entries)


def _place(key: str, *within: str | int) -> Path:
    return ("desired", "resources", key, "resource", *within)


def _composing(session: FunctionSession) -> list[Turn]:
    """Accepted turns; those of an Operation only if there are no others, as it has rules of its own."""
    turns = [turn for turn in session.evidence.accepted if not turn.is_operation]
    if not turns:
        _ = session.evidence.composition
        raise session.evidence.nothing_to_judge("accepted response")
    return turns


def _changes(session: FunctionSession, turns: list[Turn]) -> list[tuple[Turn, str, Object, Object]]:
    changes = [(turn, key, before, after) for turn in turns for key, (before, after) in turn.changed.items()]
    if not changes:
        raise session.evidence.nothing_to_judge("composed resource of its own")
    return changes


def _bodies(turn: Turn) -> dict[Path, tuple[Object, Object]]:
    """The desired XR and each resource that the turn changed, before and after."""
    before, after = (from_struct(message.desired.composite.resource) for message in (turn.request, turn.response))
    changed = {_place(key): pair for key, pair in turn.changed.items()}
    return changed | {("desired", "composite", "resource"): (before, after)}


def _hollow(value: Any) -> bool:
    """Typed SDK objects leave behind nulls and empty containers, which say nothing."""
    if isinstance(value, dict):
        return all(map(_hollow, value.values()))
    return value is None or value is ABSENT or value == []


def _additions(before: Object, after: Object, member: str) -> Iterator[Difference]:
    found = differences(before.get(member, {}), after.get(member, {}), (member,))
    return (difference for difference in found if not _hollow(difference.after))


def _renamed(before: Object, after: Object) -> Any:
    name = dig(after, "metadata", "name")
    return None if name in ("", dig(before, "metadata", "name")) else name


@requirement(
    "XFN-DES-007",
    SHOULD,
    "The function adds no spec or metadata to the desired XR.",
    needs=SERVED,
    consequence="Crossplane applies only the XR's status, and silently ignores the rest.",
)
def test_only_status_is_added_to_the_composite(session: FunctionSession) -> None:
    for turn in _composing(session):
        before, after = (from_struct(m.desired.composite.resource) for m in (turn.request, turn.response))
        for added in (*_additions(before, after, "spec"), *_additions(before, after, "metadata")):
            raise _fail(turn, ("desired", "composite", "resource", *added.path), "nothing", added.after)


@requirement(
    "XFN-DES-008",
    SHOULD,
    "The function adds no status to a desired composed resource.",
    needs=SERVED,
    consequence="Crossplane ignores this status, since only the resource's own controller writes one.",
)
def test_no_status_is_added_to_resources(session: FunctionSession) -> None:
    for turn in _composing(session):
        for key, (before, after) in turn.changed.items():
            for added in _additions(before, after, "status"):
                raise _fail(turn, _place(key, *added.path), "nothing", added.after)


@requirement(
    "XFN-DES-009",
    MUST,
    "Each added resource has a non-empty key, apiVersion and kind.",
    needs=SERVED,
    consequence="Unless a later step completes the resource, Crossplane cannot apply it and the reconcile fails.",
)
def test_added_resources_are_identified(session: FunctionSession) -> None:
    for turn, key, _, after in _changes(session, session.evidence.accepted):
        if key in turn.request.desired.resources:
            continue
        if not key:
            raise _fail(turn, ("desired", "resources"), "a non-empty key for each resource", {key: after})
        for member in ("apiVersion", "kind"):
            if not text(after, member):
                raise _fail(turn, _place(key, member), "a non-empty string", after.get(member, ABSENT))


@requirement(
    "XFN-DES-010",
    MUST,
    "A metadata.name that is set is an RFC 1123 subdomain, apart from the colons of RBAC kinds.",
    needs=SERVED,
    consequence="One invalid name fails the whole reconcile before anything is written.",
)
def test_names_are_valid(session: FunctionSession) -> None:
    for turn, key, before, after in _changes(session, _composing(session)):
        name = _renamed(before, after)
        # The name of a resource that exists overrides whatever the function wrote.
        exists = key in turn.request.observed.resources
        if name is not None and not exists and not (isinstance(name, str) and valid_name(name, after)):
            rule = "at most 253 of a-z, 0-9, '-' and '.', each part starting and ending with a letter or digit"
            raise _fail(turn, _place(key, "metadata", "name"), rule, name)


@requirement(
    "XFN-DES-011",
    SHOULD,
    "Added composed resources leave metadata.name unset, or repeat the observed name.",
    needs=SERVED,
    consequence="Two XRs that compose the same name collide. "
    "Waive this if the name is unique to each XR, or fixed on purpose.",
)
def test_names_are_left_to_crossplane(session: FunctionSession) -> None:
    for turn, key, before, after in _changes(session, _composing(session)):
        existing = turn.request.observed.resources.get(key)
        observed_name = text(from_struct(existing.resource), "metadata", "name") if existing else None
        # A modern XR publishes its connection details in a Secret, which its users have to find by name.
        if not before and not is_connection_secret(after) and _renamed(before, after) not in (None, observed_name):
            expected = f"nothing, or {show(observed_name)}" if observed_name else "nothing"
            raise _fail(turn, _place(key, "metadata", "name"), expected, _renamed(before, after))


def _non_finite(value: Any, path: Path) -> Iterator[tuple[Path, float]]:
    if isinstance(value, float) and not math.isfinite(value):
        yield path, value
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _non_finite(item, (*path, key))


@requirement(
    "XFN-DES-012",
    MUST,
    "Desired state and output hold no NaN or infinity, and labels and annotations are strings.",
    needs=SERVED,
    consequence="Crossplane writes NaN and infinity as text. "
    "If one label or annotation is not a string, it drops all of them.",
)
def test_values_fit_kubernetes(session: FunctionSession) -> None:
    for turn in session.evidence.accepted:
        bodies = _bodies(turn)
        bodies[("output",)] = ({}, from_struct(turn.response.output))
        for place, (before, after) in bodies.items():
            inherited = dict(_non_finite(before, place))
            for path, number in _non_finite(after, place):
                if path not in inherited:
                    raise _fail(turn, path, "a finite number, and a kind in every Value", number)
        for key, (before, after) in turn.changed.items():
            for member in ("labels", "annotations"):
                _expect_strings(
                    turn,
                    _place(key, "metadata", member),
                    *(dig(b, "metadata", member) for b in (before, after)),
                )


def _expect_strings(turn: Turn, place: Path, before: Any, after: Any) -> None:
    if after is None or after == before:
        return
    if not isinstance(after, dict):
        raise _fail(turn, place, "an object of strings", after)
    for name, value in after.items():
        if value is not None and not isinstance(value, str) and value != dig(before, name):
            raise _fail(turn, (*place, name), "a string", value)


@requirement(
    "XFN-DES-013",
    MUST,
    "No two desired resources have the same kind, namespace and name.",
    needs=SERVED,
    consequence="The two resources overwrite each other on every reconcile.",
)
def test_no_object_is_desired_twice(session: FunctionSession) -> None:
    def identity(turn: Turn, key: str, body: Object) -> tuple[str, ...]:
        """An object that exists keeps its name, and a namespaced XR has all in its own namespace."""
        existing = turn.request.observed.resources.get(key)
        named = from_struct(existing.resource) if existing else body
        namespace = text(session.scenario.composite, "metadata", "namespace") or text(named, "metadata", "namespace")
        return (*group_and_kind(body), namespace, text(named, "metadata", "name"))

    for turn, key, before, after in _changes(session, _composing(session)):
        own = identity(turn, key, after)
        if not text(after, "metadata", "name") or identity(turn, key, before) == own:
            continue
        for other, resource in sorted(turn.response.desired.resources.items()):
            if other != key and identity(turn, other, from_struct(resource.resource)) == own:
                expected = f"another name than that of the {text(after, 'kind')} under the key {other}"
                raise _fail(turn, _place(key, "metadata", "name"), expected, text(after, "metadata", "name"))


@requirement(
    "XFN-DES-014",
    SHOULD,
    "metadata.resourceVersion is not copied from observed to desired.",
    needs=SERVED,
    consequence="If the resource has changed since, the API server refuses the apply, and the reconcile starts again.",
)
def test_the_version_is_not_copied(session: FunctionSession) -> None:
    lifecycle = session.evidence.lifecycle
    changes = _changes(session, _composing(session))
    for turn, key, before, after in changes:
        existing = turn.request.observed.resources.get(key)
        observed = dig(from_struct(existing.resource), *_VERSION) if existing else None
        if observed and dig(after, *_VERSION) == observed != dig(before, *_VERSION):
            raise _fail(turn, _place(key, *_VERSION), "nothing", observed)
    if not any(key in turn.request.observed.resources for turn, key, _, _ in changes):
        if (last := lifecycle.growth[-1]).plan is None:
            raise lifecycle.obstacle(last)
        raise session.evidence.nothing_to_judge("composed resource that it could observe")


@requirement(
    "XFN-DES-017",
    MUST,
    "The function adds no managedFields to the desired XR or a desired resource, and no uid to a composed resource.",
    needs=SERVED,
    consequence="The API server refuses managedFields. "
    "A uid makes Crossplane rewrite the XR in every reconcile, until its circuit breaker opens.",
)
def test_server_owned_metadata_is_not_copied(session: FunctionSession) -> None:
    lifecycle = session.evidence.lifecycle
    for turn in session.evidence.accepted:
        for place, (before, after) in _bodies(turn).items():
            if (value := dig(after, "metadata", "managedFields")) and not dig(before, "metadata", "managedFields"):
                raise _fail(turn, (*place, "metadata", "managedFields"), "nothing", value)
        for key, (before, after) in () if turn.is_operation else turn.changed.items():
            if (value := dig(after, "metadata", "uid")) and not dig(before, "metadata", "uid"):
                raise _fail(turn, _place(key, "metadata", "uid"), "nothing", value)
    if (first := lifecycle.growth[0]).plan is None:
        raise lifecycle.obstacle(first)


@requirement(
    "XFN-DES-015",
    SHOULD,
    "For a namespaced XR, no composed resource names another namespace.",
    needs=SERVED,
    consequence="Crossplane puts the resource in the XR's namespace regardless.",
)
def test_resources_stay_in_the_namespace(session: FunctionSession) -> None:
    if obstacle := session.evidence.composition.obstacle():
        raise obstacle
    if not (namespace := text(session.scenario.composite, "metadata", "namespace")):
        raise Unsupported("The XR is not namespaced.")
    for turn, key, before, after in _changes(session, _composing(session)):
        named = text(after, "metadata", "namespace")
        if named not in ("", namespace, text(before, "metadata", "namespace")):
            raise _fail(turn, _place(key, "metadata", "namespace"), f"nothing, or {show(namespace)}", named)


@requirement(
    "XFN-DES-016",
    SHOULD,
    "No connection_details are added to composed resources.",
    needs=SERVED,
    consequence="Crossplane ignores them. Only the XR's connection details reach a Secret.",
)
def test_no_connection_details_are_added_to_resources(session: FunctionSession) -> None:
    for turn in _composing(session):
        for key, resource in sorted(turn.response.desired.resources.items()):
            sent = turn.request.desired.resources.get(key)
            if added := set(resource.connection_details) - set(sent.connection_details if sent else ()):
                raise _fail(turn, ("desired", "resources", key, "connection_details"), "nothing", sorted(added))


@requirement(
    "XFN-OPS-002",
    MUST,
    "In an Operation each desired resource has apiVersion, kind and metadata.name.",
    needs=SERVED,
    consequence="An Operation generates no names, so Crossplane cannot apply the resource.",
)
def test_operation_resources_are_named(session: FunctionSession) -> None:
    if session.options.no_operations:
        raise Unsupported("As --no-operations declares, no Operation can call the function.")
    play = session.evidence.operation
    if obstacle := play.obstacle():
        raise obstacle
    for turn, key, _, after in _changes(session, play.turns):
        for members in (("apiVersion",), ("kind",), ("metadata", "name")):
            if not text(after, *members):
                raise _fail(turn, _place(key, *members), "a non-empty string", dig(after, *members) or ABSENT)
