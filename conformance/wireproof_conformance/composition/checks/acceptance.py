"""What the API server would refuse or drop."""

from collections.abc import Iterator, Mapping

from wireproof_conformance.composition.checks.missing_values import MissingValues
from wireproof_conformance.composition.life.record import XR, Reconcile, Theme
from wireproof_conformance.composition.options import CRDS_OPTION
from wireproof_conformance.composition.session import CompositionSession, listed, requirement_for
from wireproof_conformance.engine import MUST, SHOULD, NotRun, Unsupported, requirement
from wireproof_protos.plumbing.validation import key_path
from wireproof_protos.wellknown import Object
from wireproof_reference.crossplane.apiserver.kinds import is_built_in
from wireproof_reference.crossplane.apiserver.refusals import leaves
from wireproof_reference.crossplane.caller.apply import unreadable_members
from wireproof_reference.crossplane.objects import group_and_kind, mapping, text
from wireproof_reports.summary import some

_ON_THE_WAY = (Theme.CREATION, Theme.ORDER, Theme.UNREADY)
_PRUNED = "The API server stores the object without that field, and nothing says so."
_STUCK = "The resource is not created or updated, and the XR stays at Synced=False."


def _expect_accepted(session: CompositionSession, subject: str) -> None:
    for end in session.ends:
        own = [(key, each) for key, each in end.refusals if requirement_for(key, each) == session.run.requirement_id]
        if own:
            session.require_sight_of_statuses(end)
        if own and not session.excuse(end):
            findings = [f"{key}: {each}" if key and end.prepared else str(each) for key, each in own]
            raise session.failure(end, subject, "the API server to accept it", findings)
    session.require_a_whole_life()


def _expect_kept(session: CompositionSession, subject: str, bodies: Mapping[str, Object]) -> None:
    api = session.scenario.api
    if lost := [f"{key or 'the XR'}: {key_path(each.keys)}" for key in bodies for each in api.dropped(bodies[key])]:
        finding = f"{listed(lost)} is dropped, as the schema gives its object no properties"
        raise session.failure(session.end, subject, "the API server to keep it", [finding], consequence=_PRUNED)


def _require_schemas(session: CompositionSession) -> None:
    api, bodies = session.scenario.api, [body for end in session.ends for body in end.prepared.values()]
    unknown = [body for body in bodies if api.kind_of(body).schema is None]
    if custom := sorted({body["kind"] for body in unknown if not is_built_in(group_and_kind(body)[0])}):
        raise NotRun(f"There is no CRD for {some(custom)}. No other resource was refused.", option=CRDS_OPTION)
    if unknown and session.run.requirement_id == "XCO-API-002":
        kinds = some(sorted({body["kind"] for body in unknown}))
        raise NotRun(f"There is no schema for {kinds}. No other resource was refused.", option="--required-schemas")


@requirement(
    "XCO-API-001",
    MUST,
    "The XR's status fits its XRD.",
    consequence="The API server refuses the whole status. "
    "The XR's conditions are never updated again, and only an event says why.",
)
def test_the_status_fits(session: CompositionSession) -> None:
    _expect_accepted(session, "The XR's status")
    written = session.end.after.composite | {"status": mapping(session.end.desired[XR], "status")}
    _expect_kept(session, "The XR's status", {XR: written})
    if session.scenario.definition is None:
        raise NotRun("There is no XRD for the XR.", option="--xrd")


@requirement(
    "XCO-API-002", MUST, "Composed resources fit their schemas, and have no unknown fields.", consequence=_STUCK
)
def test_resources_fit(session: CompositionSession) -> None:
    _expect_accepted(session, "The composed resources")
    _expect_kept(session, "The composed resources", session.end.prepared)
    _require_schemas(session)


@requirement("XCO-API-003", MUST, "Composed resources satisfy the CEL rules of their CRDs.", consequence=_STUCK)
def test_resources_keep_the_rules(session: CompositionSession) -> None:
    _expect_accepted(session, "The composed resources")
    _require_schemas(session)
    rules = session.scenario.api.rules
    for rule, why in rules.undecided.items():
        session.run.note(f"The CEL rule `{rule}` was not evaluated: {why}.")
    if rules.undecided and not rules.decided:
        raise Unsupported("None of the rules can be evaluated outside Kubernetes.")
    session.run.remark = f"{len(rules.undecided)} rules could not be evaluated." if rules.undecided else ""


@requirement(
    "XCO-API-004",
    MUST,
    "Composed resources have a kind, and valid names, labels and annotations.",
    consequence=f"{_STUCK} An invalid name also blocks all other resources, and a label that is not a string drops "
    "all labels.",
)
def test_metadata_is_valid(session: CompositionSession) -> None:
    for end in session.ends:
        dropped = [f"{key}: {member}" for key in end.prepared for member in unreadable_members(end.desired[key])]
        if dropped:
            raise session.failure(end, "The composed resources", "only text in labels and annotations", dropped)
    _expect_accepted(session, "The composed resources")


@requirement(
    "XCO-API-005",
    MUST,
    "No output holds what a template prints for a missing value, such as <no value>.",
    consequence="Crossplane applies the text as it is, and a provider passes it on.",
)
def test_no_value_is_missing(session: CompositionSession) -> None:
    missing = MissingValues(session.scenario)
    for end in session.ends:
        if found := missing.of(end, lasting=True):
            raise session.failure(end, "The pipeline's output", "a value in every place", found)
    for record in session.reconciles(*_ON_THE_WAY, Theme.INPUT_MISSING):
        if found := missing.of(record, lasting=False):
            raise session.failure(record, "The pipeline's output", "a value in every place", found)
    session.require_a_whole_life()


@requirement(
    "XCO-API-006",
    MUST,
    "A namespaced XR composes nothing cluster-scoped, and a resource of a namespaced kind has a namespace.",
    consequence="The reconcile fails each time, and the XR stays at Synced=False.",
)
def test_scopes_fit(session: CompositionSession) -> None:
    _expect_accepted(session, "The composed resources")
    if session.scenario.may_be_namespaced:
        raise NotRun("Only the XRD tells whether the XR is namespaced.", option="--xrd")
    api = session.scenario.api
    unknown = {body["kind"] for body in session.end.prepared.values() if api.kind_of(body).namespaced is None}
    if unknown:
        raise NotRun(f"The scope of {some(sorted(unknown))} is not known. The others fit.", option=CRDS_OPTION)


@requirement(
    "XCO-API-007",
    SHOULD,
    "The API server refuses nothing while the pipeline waits for a resource to turn ready.",
    consequence="Until the value arrives, the XR shows Synced=False and warnings.",
)
def test_nothing_is_refused_on_the_way(session: CompositionSession) -> None:
    session.require_a_whole_life(accepted=True)
    for record in session.reconciles(*_ON_THE_WAY):
        if record.refusals and not session.excuse(record):
            findings = [f"{key or 'the XR'}: {refusal}" for key, refusal in record.refusals]
            raise session.failure(record, "What Crossplane applies", "the API server to accept it", findings)


@requirement(
    "XCO-API-008",
    SHOULD,
    "The pipeline sets nothing that Crossplane ignores: the XR's spec or metadata, a resource's status, or another "
    "namespace than the XR's.",
    consequence="Crossplane drops the value without an error.",
)
def test_nothing_is_dropped(session: CompositionSession) -> None:
    session.require_a_whole_life()
    if dropped := list(_dropped(session.end)):
        raise session.failure(session.end, "The pipeline's output", "only fields that Crossplane applies", dropped)


def _dropped(end: Reconcile) -> Iterator[str]:
    composite = end.before.composite
    stored = dict(leaves(composite))
    for keys, value in leaves({member: end.desired[XR].get(member) for member in ("spec", "metadata")}):
        if value is not None and stored.get(keys) != value and keys[:2] != ("spec", "crossplane"):
            yield f"the XR's {key_path(keys)}"
    own = text(composite, "metadata", "namespace")
    for key, body in end.desired.items():
        if key != XR and any(value for _, value in leaves(body.get("status"))):
            yield f"the status of {key}"
        if key != XR and own and (other := text(body, "metadata", "namespace")) not in ("", own):
            yield f"the namespace {other} of {key}, which goes to {own}"
