"""Whether the pipeline runs."""

from wireproof_conformance.composition.life.record import Theme
from wireproof_conformance.composition.session import CompositionSession
from wireproof_conformance.engine import MUST, SHOULD, Unsupported, requirement
from wireproof_protos.errors import suggestion
from wireproof_protos.plumbing.validation import key_path
from wireproof_protos.wellknown import Object
from wireproof_reference.crossplane.apiserver.refusals import Keys
from wireproof_reference.crossplane.apiserver.schemas import PRESERVES, schema_of_member
from wireproof_reference.crossplane.objects import mapping


@requirement(
    "XCO-PIP-001",
    MUST,
    "The pipeline does not fail permanently, and no function dies or hangs.",
    consequence="Crossplane applies nothing, sets Synced=False, and tries again for ever.",
)
def test_the_pipeline_runs(session: CompositionSession) -> None:
    for end in session.ends:
        if excuse := session.excuse(end):
            raise excuse
        if end.failure:
            raise session.failure(end, "The pipeline", "a result", [str(end.failure)])


@requirement(
    "XCO-PIP-002",
    SHOULD,
    "The pipeline does not fail while it waits for a resource to turn ready.",
    consequence="Until the resource is ready, the XR shows Synced=False and no change to it is applied.",
)
def test_the_pipeline_bears_waiting(session: CompositionSession) -> None:
    session.require_a_whole_life()
    # Once an input has gone missing, FATAL is a good way to keep the resources.
    for record in session.reconciles(Theme.CREATION, Theme.ORDER, Theme.UNREADY):
        if record.failure:
            raise session.failure(record, "The pipeline", "a result", [str(record.failure)])


@requirement(
    "XCO-PIP-003",
    SHOULD,
    "No patch reads a field that the XRD lacks, and no step reads a status field that a CRD lacks.",
    consequence="The field never gets a value. A patch that reads it is silently skipped, and a resource that waits "
    "for it is never composed.",
)
def test_what_is_read_can_exist(session: CompositionSession) -> None:
    session.require_a_whole_life()
    end, api, reads = session.end, session.scenario.api, session.life.providers.reads
    wanted = [("the XR", end.after.composite, keys) for keys in reads.of_the_xr if keys[0] in ("spec", "status")]
    of_a_status = (read for read in reads.status if read.keys[0] != "conditions")
    wanted += [
        (r.key, end.prepared[r.key], ("status", *r.keys)) for r in of_a_status if r.key and r.key in end.prepared
    ]
    known = [(owner, schema, keys) for owner, body, keys in wanted if (schema := api.kind_of(body).schema)]
    if not known:
        raise Unsupported("wireproof found no step that reads a field of an object whose schema it has.")
    if absent := [f"{owner} has no {place}" for owner, schema, keys in known if (place := _absent(schema, keys))]:
        raise session.failure(end, "What the steps read", "fields that can exist", absent)


def _absent(schema: Object, keys: Keys) -> str:
    for depth, key in enumerate(keys, 1):
        if (member := schema_of_member(schema, key)) is None:
            if isinstance(key, int) or schema.get(PRESERVES) or not (fields := mapping(schema, "properties")):
                return ""
            return key_path(keys[:depth]) + suggestion(key, fields).replace(" Did", ". Did")
        schema = member
    return ""
