"""The user's files, read into what the suite plays."""

import base64
import binascii
import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from wireproof_conformance.crossplane.options import FunctionOptions
from wireproof_protos.address import Address
from wireproof_protos.errors import InputError, suggestion
from wireproof_protos.wellknown import Object
from wireproof_reference.crossplane.caller import files
from wireproof_reference.crossplane.caller.cluster import Cluster
from wireproof_reference.crossplane.caller.pipeline import Step
from wireproof_reference.crossplane.objects import mapping


@dataclass(frozen=True)
class Scenario:
    composite: Object | None
    composition: Sequence[Step]
    operation: Sequence[Step]
    observed: dict[str, Object]
    cluster: Cluster
    context: Object
    target: str
    """The name by which steps refer to the function under test."""
    others: dict[str, Address]

    @property
    def given(self) -> bool:
        return bool(self.composition or self.operation)

    def secrets(self) -> Iterator[bytes]:
        """The values of every Secret in the files."""
        for data in self.cluster.secrets.values():
            yield from data.values()
        for body in (*self.cluster.objects, *self.observed.values()):
            if body.get("kind") == "Secret":
                yield from (str(value).encode() for value in mapping(body, "stringData").values())
                for value in mapping(body, "data").values():
                    with contextlib.suppress(binascii.Error, ValueError):
                        yield base64.b64decode(str(value))


def load_scenario(options: FunctionOptions) -> Scenario:
    cluster = files.read_cluster(
        options.required_resources or [], options.required_schemas, options.function_credentials or []
    )
    composite = files.read_composite(options.xr, options.xrd) if options.xr else None
    composition = []
    if options.composition and composite:
        composition = files.read_composition(options.composition, composite, cluster)
    operation = files.read_operation(options.operation, cluster) if options.operation else []
    names = list(dict.fromkeys(step.function for step in (*composition, *operation)))
    others = _other_functions(options, names)
    target = _target_name(options, names)
    for path, steps in ((options.composition, composition), (options.operation, operation)):
        if steps and all(step.function != target for step in steps):
            raise InputError(f"{path}: no step calls {target}. Leave this file out, or change --name.")
    return Scenario(
        composite=composite,
        composition=composition,
        operation=operation,
        observed=files.read_observed(options.observed_resources or []),
        cluster=cluster,
        context=files.read_context(options.context_values or [], options.context_files or []),
        target=target,
        others={name: address for name, address in others.items() if name != target},
    )


def _other_functions(options: FunctionOptions, names: list[str]) -> dict[str, Address]:
    listed = files.read_functions(options.functions) if options.functions else {}
    addresses = {name: address for name, address in listed.items() if address and name in names}
    for pair in options.function or []:
        name, equals, address = pair.partition("=")
        if not equals:
            raise InputError(f"--function takes NAME=ADDRESS, not {pair!r}.")
        _require_called("--function", name, names)
        addresses[name] = address
    return {name: Address.parse(address) for name, address in addresses.items()}


def _target_name(options: FunctionOptions, names: list[str]) -> str:
    if options.name:
        _require_called("--name", options.name, names)
        return options.name
    elsewhere = {pair.partition("=")[0] for pair in options.function or []}
    candidates = [name for name in names if name not in elsewhere]
    if names and len(candidates) != 1:
        raise InputError(f"the pipeline calls {' and '.join(names)}. Say which is the target with --name.")
    return candidates[0] if names else ""


def _require_called(flag: str, name: str, names: list[str]) -> None:
    if name not in names:
        raise InputError(f"{flag}: no step calls {name}.{suggestion(name, names)} They call {', '.join(names)}.")
