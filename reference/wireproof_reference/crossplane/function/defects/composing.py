"""Defects in the resources that the function composes, and in how they follow what is observed."""

import itertools
import secrets
from collections.abc import Iterator

from wireproof_protos.crossplane import fatal_result
from wireproof_protos.pb import crossplane as pb
from wireproof_protos.wellknown import Object, from_struct, to_struct
from wireproof_reference.crossplane.function.core import FunctionCore
from wireproof_reference.crossplane.function.defects.registry import (
    Request,
    Response,
    core_defect,
    response_defect,
)
from wireproof_reference.crossplane.objects import condition_status, mapping, merged, text


def _own(request: Request, response: Response) -> Iterator[tuple[str, Object, Object]]:
    """Each resource that this step added, with its observed state. Changes to the body are written back."""
    for key in sorted(set(response.desired.resources) - set(request.desired.resources)):
        resource, observed = response.desired.resources[key], request.observed.resources.get(key)
        body = from_struct(resource.resource)
        yield key, body, from_struct(observed.resource) if observed else {}
        resource.resource.CopyFrom(to_struct(body))


def _add_metadata(body: Object, **members: object) -> None:
    body["metadata"] = merged(mapping(body, "metadata"), members)


def _composite(request: Request) -> Object:
    return from_struct(request.observed.composite.resource)


@response_defect("echoes-composite-spec", "XFN-DES-007", "XFN-DES-017")
def echoes_composite_spec(request: Request, response: Response) -> None:
    """Starts the desired XR from a copy of the observed one."""
    desired = from_struct(response.desired.composite.resource)
    response.desired.composite.resource.CopyFrom(to_struct(merged(_composite(request), desired)))


@response_defect("echoes-observed-status", "XFN-DES-008")
def echoes_observed_status(request: Request, response: Response) -> None:
    """Copies the observed status of each resource into its desired state."""
    for _, body, observed in _own(request, response):
        body["status"] = mapping(observed, "status")


@response_defect("omits-type-meta", "XFN-DES-009")
def omits_type_meta(request: Request, response: Response) -> None:
    """Serialises typed objects whose apiVersion was never filled in."""
    for _, body, _ in _own(request, response):
        del body["apiVersion"]


@response_defect("names-with-underscores", "XFN-DES-010")
def names_with_underscores(request: Request, response: Response) -> None:
    """Joins the XR's name and the key with an underscore."""
    for key, body, _ in _own(request, response):
        _add_metadata(body, name=f"{text(_composite(request), 'metadata', 'name')}_{key}")


@response_defect("fixed-names", "XFN-DES-011")
def fixed_names(request: Request, response: Response) -> None:
    """Names each resource after its key, whichever XR it is for."""
    for key, body, _ in _own(request, response):
        _add_metadata(body, name=key)


@response_defect("numeric-label", "XFN-DES-012")
def numeric_label(request: Request, response: Response) -> None:
    """Writes a count into a label without making it a string."""
    for _, body, _ in _own(request, response):
        _add_metadata(body, labels={"siblings": len(response.desired.resources)})


@response_defect("divides-by-zero", "XFN-DES-012")
def divides_by_zero(request: Request, response: Response) -> None:
    """Reports the share of ready resources, which is NaN while none exists."""
    observed = [from_struct(resource.resource) for resource in request.observed.resources.values()]
    ready = sum(condition_status(body, "Ready") == "True" for body in observed)
    status = response.desired.composite.resource.get_or_create_struct("status")
    status["readyShare"] = ready / len(observed) if observed else float("nan")


@response_defect("same-object-twice", "XFN-DES-013")
def same_object_twice(request: Request, response: Response) -> None:
    """Adds a replica of each resource and forgets to change its name."""
    for key, body, _ in _own(request, response):
        _add_metadata(body, name=f"{text(_composite(request), 'metadata', 'name') or 'app'}-{key}")
        response.desired.resources[f"{key}-replica"].resource.update(body)


@response_defect("copies-observed-metadata", "XFN-DES-014", "XFN-DES-017")
def copies_observed_metadata(request: Request, response: Response) -> None:
    """Keeps the name of an existing resource by copying all of its metadata."""
    for _, body, observed in _own(request, response):
        _add_metadata(body, **mapping(observed, "metadata"))


@response_defect("copies-observed-uid", "XFN-DES-017")
def copies_observed_uid(request: Request, response: Response) -> None:
    """Identifies an existing resource by its uid."""
    for _, body, observed in _own(request, response):
        if uid := text(observed, "metadata", "uid"):
            _add_metadata(body, uid=uid)


@response_defect("hard-coded-namespace", "XFN-DES-015")
def hard_coded_namespace(request: Request, response: Response) -> None:
    """Puts every resource in the namespace default."""
    for _, body, _ in _own(request, response):
        _add_metadata(body, namespace="default")


@response_defect("details-on-resources", "XFN-DES-016")
def details_on_resources(request: Request, response: Response) -> None:
    """Publishes each resource's name as a connection detail of that resource, and not of the XR."""
    for key, _, observed in _own(request, response):
        if name := text(observed, "metadata", "name"):
            response.desired.resources[key].connection_details["name"] = name.encode()


@response_defect("generates-names-in-operations", "XFN-OPS-002")
def generates_names_in_operations(request: Request, response: Response) -> None:
    """Uses generateName for new resources, which only a composition fills in."""
    for _, body, observed in _own(request, response):
        if not observed and text(body, "metadata", "name"):
            body["metadata"]["generateName"] = f"{body['metadata'].pop('name')}-"


@response_defect("bundles-everything", "XFN-RPC-010")
def bundles_everything(request: Request, response: Response) -> None:
    """Embeds a 5 MiB chart archive in each resource."""
    for _, body, _ in _own(request, response):
        body["archive"] = "A" * (5 * 1024 * 1024)


@response_defect("creates-only-once", "XFN-CNV-001")
def creates_only_once(request: Request, response: Response) -> None:
    """Treats its last resource as something to create, and leaves it out once it exists."""
    for key, _, observed in list(_own(request, response))[-1:]:
        if observed:
            del response.desired.resources[key]


@response_defect("gates-on-readiness", "XFN-CNV-001")
def gates_on_readiness(request: Request, response: Response) -> None:
    """Holds back each resource until the one before it is ready, even when it exists already."""
    own = [(key, condition_status(observed, "Ready")) for key, _, observed in _own(request, response)]
    for (_, status), (key, _) in itertools.pairwise(own):
        if status != "True":
            del response.desired.resources[key]


@response_defect("stops-at-the-first-gap", "XFN-CNV-001")
def stops_at_the_first_gap(request: Request, response: Response) -> None:
    """Once something is ready, it replaces a missing resource and returns before it has added the rest."""
    own = list(_own(request, response))
    if any(condition_status(observed, "Ready") == "True" for _, _, observed in own):
        for key, _, _ in list(itertools.dropwhile(lambda each: each[2], own))[1:]:
            del response.desired.resources[key]


@response_defect("assumes-creation-order", "XFN-CNV-003")
def assumes_creation_order(request: Request, response: Response) -> None:
    """Takes it for granted that a resource exists if the one after it is ready."""
    for (key, _, earlier), (_, _, later) in itertools.pairwise(list(_own(request, response))):
        if not earlier and condition_status(later, "Ready") == "True":
            response.results.add(severity=pb.SEVERITY_FATAL, message=f"cannot find {key}")


@response_defect("warns-and-starts-empty", "XFN-ROB-008")
def warns_and_starts_empty(request: Request, response: Response) -> None:
    """Answers an input that it cannot use with a warning and a new, empty desired state."""
    if _only_warn(response):
        response.ClearField("desired")


@response_defect("warns-and-returns", "XFN-ROB-008")
def warns_and_returns(request: Request, response: Response) -> None:
    """Answers an input that it cannot use with a warning, and passes on only what earlier steps desired."""
    _only_warn(response)


def _only_warn(response: Response) -> bool:
    if (fatal := fatal_result(response)) and fatal.message.startswith("input"):
        fatal.severity = pb.SEVERITY_WARNING
        return True
    return False


@response_defect("counts-reconciles", "XFN-CNV-002")
def counts_reconciles(request: Request, response: Response) -> None:
    """Stamps each resource with its observed revision plus one."""
    for _, body, observed in _own(request, response):
        revision = text(observed, "metadata", "annotations", "revision")
        _add_metadata(body, annotations={"revision": str(int(revision) + 1 if revision.isdigit() else 1)})


@response_defect("needs-a-status", "XFN-CNV-003")
def needs_a_status(request: Request, response: Response) -> None:
    """Fails on an observed resource that has no status yet."""
    for key, resource in request.observed.resources.items():
        if "status" not in resource.resource:
            response.results.add(severity=pb.SEVERITY_FATAL, message=f"cannot read the status of {key}")


@response_defect("never-ready", "XFN-CNV-004")
def never_ready(request: Request, response: Response) -> None:
    """Expects Crossplane to read the conditions of the resources itself."""
    for key, resource in response.desired.resources.items():
        sent = request.desired.resources.get(key)
        resource.ready = sent.ready if sent else pb.READY_UNSPECIFIED


@response_defect("fresh-password", "XFN-TTL-003")
def fresh_password(request: Request, response: Response) -> None:
    """Generates a new password on every call."""
    for _, body, _ in _own(request, response):
        body["spec"] = mapping(body, "spec") | {"password": secrets.token_hex(8)}


@core_defect("per-process-suffix", "XFN-CNV-005")
class PerProcessSuffix(FunctionCore):
    """Draws a random suffix at start-up and labels every resource with it."""

    def __init__(self) -> None:
        self._suffix = secrets.token_hex(8)

    def respond(self, request: Request) -> Response:
        response = super().respond(request)
        for _, body, _ in _own(request, response):
            _add_metadata(body, labels={"suffix": self._suffix})
        return response
