"""An input of kind Template: a Jinja template, for what patches cannot express."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import jinja2
from jinja2.sandbox import ImmutableSandboxedEnvironment

from wireproof_protos.errors import InputError
from wireproof_protos.pb import crossplane as pb
from wireproof_protos.plumbing.documents import parse_documents
from wireproof_protos.wellknown import Object, from_struct, to_struct
from wireproof_reference.crossplane.function.errors import ComposeError
from wireproof_reference.crossplane.objects import mapping, merged, text


class _NoValue(jinja2.ChainableUndefined):
    def __str__(self) -> str:
        return "<no value>"  # As in Go's templates.


@lru_cache(maxsize=64)
def _compiled(source: str) -> jinja2.Template:
    return ImmutableSandboxedEnvironment(undefined=_NoValue).from_string(source)


def render(given: Object, request: pb.RunFunctionRequest, response: pb.RunFunctionResponse) -> None:
    output, desired = _output(text(given, "template"), request), response.desired
    if fatal := text(output, "fatal"):
        raise ComposeError(fatal)
    for key in (resources := mapping(output, "resources")):
        desired.resources[key].CopyFrom(pb.Resource(resource=to_struct(mapping(resources, key))))
    for key, ready in mapping(output, "ready").items():
        if key in desired.resources:
            desired.resources[key].ready = pb.READY_TRUE if ready else pb.READY_FALSE
    if composite := mapping(output, "xr"):
        desired.composite.resource.CopyFrom(to_struct(merged(from_struct(desired.composite.resource), composite)))
    if "xrReady" in output:
        desired.composite.ready = pb.READY_TRUE if output["xrReady"] else pb.READY_FALSE
    for key, value in mapping(output, "connectionDetails").items():
        desired.composite.connection_details[key] = str(value).encode()


def _output(source: str, request: pb.RunFunctionRequest) -> Any:
    observed = request.observed.resources
    values = {
        "xr": from_struct(request.observed.composite.resource),
        "observed": {key: from_struct(each.resource) for key, each in observed.items()},
        "connectionDetails": {
            key: {name: value.decode(errors="replace") for name, value in each.connection_details.items()}
            for key, each in observed.items()
        },
        "required": {
            key: [from_struct(item.resource) for item in each.items] for key, each in request.required_resources.items()
        },
    }
    try:
        documents = parse_documents(_compiled(source).render(values).encode(), Path("its output"), kubernetes=True)
    except (jinja2.TemplateError, InputError, ArithmeticError, LookupError, TypeError, ValueError) as error:
        raise ComposeError(f"input.template: {error}") from None
    return documents[0].data if documents and isinstance(documents[0].data, dict) else {}
