"""Defects that lose or damage the state of earlier steps."""

import struct
from collections.abc import Callable
from typing import Any

from wireproof_protos.pb import crossplane as pb
from wireproof_protos.wellknown import from_struct, to_struct
from wireproof_reference.crossplane.function.compose import ENVIRONMENT_KEY
from wireproof_reference.crossplane.function.defects.registry import Request, Response, response_defect


def _rewrite_resources(response: Response, rewrite: Callable[[Any], Any]) -> None:
    for resource in response.desired.resources.values():
        resource.resource.CopyFrom(to_struct(rewrite(from_struct(resource.resource))))


def _pruned(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _pruned(item) for key, item in value.items() if item not in (None, "", [], {})}
    return [_pruned(item) for item in value] if isinstance(value, list) else value


def _narrowed(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _narrowed(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_narrowed(item) for item in value]
    return struct.unpack("f", struct.pack("f", value))[0] if type(value) in (int, float) else value


@response_defect("drops-earlier-resources", "XFN-DES-001")
def drops_earlier_resources(request: Request, response: Response) -> None:
    """Returns only the resources that it composed or changed."""
    for key, sent in request.desired.resources.items():
        if request.input.fields and response.desired.resources.get(key) == sent:
            del response.desired.resources[key]


@response_defect("prunes-empty-values", "XFN-DES-002")
def prunes_empty_values(request: Request, response: Response) -> None:
    """Its serialiser omits nulls and empty values, also in the resources of earlier steps."""
    _rewrite_resources(response, _pruned)


@response_defect("single-precision-numbers", "XFN-DES-002")
def single_precision_numbers(request: Request, response: Response) -> None:
    """Holds numbers as 32-bit floats."""
    _rewrite_resources(response, _narrowed)


@response_defect("resets-ready", "XFN-DES-003")
def resets_ready(request: Request, response: Response) -> None:
    """Copies only the bodies of earlier resources, not their readiness."""
    for key in request.desired.resources if request.input.fields else ():
        response.desired.resources[key].ready = pb.READY_UNSPECIFIED


@response_defect("replaces-composite-status", "XFN-DES-004")
def replaces_composite_status(request: Request, response: Response) -> None:
    """Builds the XR's status anew instead of adding to it."""
    composite, earlier = (from_struct(m.desired.composite.resource) for m in (response, request))
    composite["status"] = {k: v for k, v in composite.get("status", {}).items() if k not in earlier.get("status", {})}
    response.desired.composite.resource.CopyFrom(to_struct(composite))


@response_defect("connection-details-as-text", "XFN-DES-005")
def connection_details_as_text(request: Request, response: Response) -> None:
    """Holds connection details as strings, which damages binary ones."""
    details = response.desired.composite.connection_details
    details.update({key: value.decode(errors="replace").encode() for key, value in details.items()})


@response_defect("resets-composite-ready", "XFN-DES-006")
def resets_composite_ready(request: Request, response: Response) -> None:
    """Reads and writes the desired XR through a type with no readiness."""
    response.desired.composite.ready = pb.READY_UNSPECIFIED


@response_defect("replaces-context", "XFN-CTX-001")
def replaces_context(request: Request, response: Response) -> None:
    """Returns a context with only its own key."""
    own = {key: value for key, value in from_struct(response.context).items() if key == ENVIRONMENT_KEY}
    response.context.CopyFrom(to_struct(own))
