"""Resources that are lost, or that two owners fight over."""

from collections.abc import Iterator

from wireproof_conformance.composition.life.neighbours import CONNECTION_SECRET, Identity, identities
from wireproof_conformance.composition.life.record import EXTERNAL_NAME, Chapter, Reconcile, Theme
from wireproof_conformance.composition.session import CompositionSession
from wireproof_conformance.engine import MUST, SHOULD, Unsupported, requirement
from wireproof_protos.wellknown import Object
from wireproof_reference.crossplane.objects import group_and_kind, text

_DELETED = "Crossplane deletes the resource, and its provider deletes the real thing, such as a database."
_UNMANAGED = (
    "Nothing refers to the old resource any more. It keeps running unmanaged, and a provider may create a second one."
)


def _named(body: Object) -> str:
    return f"{text(body, 'kind')} {text(body, 'metadata', 'name')}".strip()


def _losses(record: Reconcile, chapter: Chapter) -> Iterator[str]:
    before, after = record.before.resources, record.after.resources
    for key in record.deleted:
        if key not in chapter.exempt:
            heirs = [new for new in record.created if after[new].applied["kind"] == before[key].applied["kind"]]
            yield f"the {before[key].applied['kind']} {key} is deleted" + (f", and {heirs[0]} created" if heirs else "")
    for key in record.orphaned:
        yield f"the {before[key].applied['kind']} {key} is left behind for the new {record.prepared[key]['kind']}"
    for key in sorted(before.keys() & after.keys() - {*record.orphaned, *chapter.exempt}):
        old = text(before[key].applied, "metadata", "annotations", EXTERNAL_NAME)
        if old and old != (new := text(after[key].applied, "metadata", "annotations", EXTERNAL_NAME)):
            yield f"the external name of {key} changes from {old} to {new or 'none'}"


def _expect_no_loss(session: CompositionSession, *themes: Theme) -> None:
    for chapter in session.told(*themes):
        for record in chapter:
            if losses := list(_losses(record, chapter)):
                consequence = "" if record.deleted else _UNMANAGED
                raise session.failure(
                    record, "The existing resources", "none of them to be deleted or renamed", losses, consequence
                )
    session.require_a_whole_life()


@requirement(
    "XCO-LOS-001",
    MUST,
    "No step replaces the resource of an earlier step with another.",
    consequence="Only the later resource is composed, and no error says so.",
)
def test_no_step_replaces_a_resource(session: CompositionSession) -> None:
    for record in session.reconciles(Theme.CREATION, Theme.GIVEN_UPDATE):
        findings = [
            f"step {each.second_step} "
            + (f"puts the {_named(each.second)} in the place of" if each.second else "drops")
            + f" the {_named(each.first)} that step {each.first_step} keeps under {each.key}"
            for each in record.takeovers
        ]
        if findings:
            raise session.failure(record, "The desired resources", "a key of its own for each", findings)
    session.require_a_whole_life()


@requirement(
    "XCO-LOS-002",
    MUST,
    "No resource is deleted or renamed as others turn ready, in any order, or lose readiness.",
    consequence=_DELETED,
)
def test_readiness_deletes_nothing(session: CompositionSession) -> None:
    _expect_no_loss(session, Theme.CREATION, Theme.ORDER, Theme.UNREADY)


@requirement(
    "XCO-LOS-003",
    MUST,
    "No resource is deleted or renamed because a status or a required resource is missing for a while.",
    consequence=f"{_DELETED} A status goes missing whenever a cluster is restored from a backup.",
)
def test_a_missing_input_deletes_nothing(session: CompositionSession) -> None:
    _expect_no_loss(session, Theme.INPUT_MISSING)


@requirement(
    "XCO-LOS-004",
    SHOULD,
    "Deleting one composed resource by hand causes no other to be deleted or renamed.",
    consequence=_DELETED,
)
def test_one_deletion_stays_one(session: CompositionSession) -> None:
    _expect_no_loss(session, Theme.DELETED_BY_HAND)


@requirement(
    "XCO-LOS-005",
    SHOULD,
    "The resources that are given as observed are still composed.",
    consequence="In a cluster where these resources exist, this Composition makes Crossplane delete or forget them.",
)
def test_observed_resources_stay(session: CompositionSession) -> None:
    if not (observed := session.scenario.observed):
        raise Unsupported("No observed resources were given.")
    session.require_a_whole_life()
    end = session.end
    gone = [
        f"no {body['kind']} has the key {key}"
        for key, body in observed.items()
        if group_and_kind(end.desired.get(key, {})) != group_and_kind(body)
    ]
    if gone:
        raise session.failure(end, "The desired resources", "a desired resource for each observed one", gone)


@requirement(
    "XCO-OWN-001",
    MUST,
    "No two resources of an XR are the same object, or write the same Secret.",
    consequence="Each apply overwrites the other, and Crossplane never observes both.",
)
def test_resources_are_distinct(session: CompositionSession) -> None:
    for record in session.reconciles(Theme.CREATION, Theme.GIVEN_UPDATE):
        keys: dict[Identity, list[str]] = {}
        for key, identity in identities(record, session.scenario.api):
            keys.setdefault(identity, []).append(key)
        if twice := [f"{' and '.join(each)} share {identity}" for identity, each in keys.items() if each[1:]]:
            raise session.failure(record, "The composed resources", "an object of its own for each", twice)
    session.require_a_whole_life()


def _expect_no_clash(session: CompositionSession, *, avoidable: bool) -> None:
    clashes = [each for each in session.clashes if each.avoidable is avoidable]
    # Crossplane does not compose that Secret, so what comes of sharing it is up to the provider.
    for each in (each for each in clashes if each.identity.kind == CONNECTION_SECRET):
        session.run.note(f"{each.key} writes {each.identity}, and so would {each.other}.")
    clashes = [each for each in clashes if each.identity.kind != CONNECTION_SECRET]
    if findings := [f"{each.key} has {each.identity}, and so does {each.other}" for each in clashes]:
        raise session.failure(session.end, "The names of the resources", "names that no other XR gets", findings)


_SECOND_XR = "An object can have only one controlling owner, so the second XR never gets it and stays at Synced=False."


@requirement("XCO-OWN-002", MUST, "Two XRs do not compose the same object.", consequence=_SECOND_XR)
def test_two_xrs_can_exist(session: CompositionSession) -> None:
    _expect_no_clash(session, avoidable=False)


@requirement(
    "XCO-OWN-003",
    SHOULD,
    "Two XRs that share a setting, or two claims of one name in different namespaces, do not compose the same object.",
    consequence=_SECOND_XR,
)
def test_similar_xrs_can_exist(session: CompositionSession) -> None:
    _expect_no_clash(session, avoidable=True)
