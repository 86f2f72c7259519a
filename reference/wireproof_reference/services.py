"""The reference services by name, imported only when they are asked for."""

import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from wireproof_protos.errors import InputError, suggestion
from wireproof_reference.defects import Defects

SERVICES = {
    "crossplane": "wireproof_reference.crossplane.function.service:SERVICE",
    "prophet": "wireproof_reference.prophet.service:SERVICE",
    "nomad": "wireproof_reference.nomad.plugin.service:SERVICE",
    "coala-server": "wireproof_reference.coala.server.service:SERVICE",
    "coala-client": "wireproof_reference.coala.client.service:SERVICE",
    "coala-tracker": "wireproof_reference.coala.tracker.service:SERVICE",
}


@dataclass(frozen=True)
class Service:
    serve: Callable[..., None]
    """The body of `wireproof serve NAME`. Its parameters, annotated for typer, are the flags."""
    defects: Callable[[], Defects[Any]]


def load_service(name: str) -> Service:
    if name not in SERVICES:
        raise InputError(
            f"there is no reference named {name!r}.{suggestion(name, SERVICES)} Choose from {', '.join(SERVICES)}."
        )
    service: Service = pkgutil.resolve_name(SERVICES[name])
    return service
