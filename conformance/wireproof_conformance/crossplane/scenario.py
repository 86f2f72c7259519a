"""The user's files, read into what the suite plays."""

import fnmatch
from collections.abc import Sequence
from dataclasses import dataclass

from wireproof_conformance.crossplane.connection_details import ConnectionDetails, read_connection_details
from wireproof_conformance.crossplane.options import FunctionOptions
from wireproof_conformance.engine.options.secrets import hide_secrets_in
from wireproof_protos.address import Address
from wireproof_protos.errors import InputError, suggestion
from wireproof_protos.plumbing.masking import Masker
from wireproof_protos.wellknown import Object
from wireproof_reference.crossplane.caller import files
from wireproof_reference.crossplane.caller.cluster import Cluster
from wireproof_reference.crossplane.caller.pipeline import Step


@dataclass(frozen=True)
class Scenario:
    composite: Object | None
    composition: Sequence[Step]
    operation: Sequence[Step]
    unwatched: str
    """Why a WatchOperation that was given cannot be played."""
    meant_fatal: str | None
    """With --expect-fatal: words that the result holds, if any were given."""
    observed: dict[str, Object]
    connection_details: ConnectionDetails
    cluster: Cluster
    context: Object
    target: str
    """The name by which steps refer to the function under test."""
    others: dict[str, Address]

    @property
    def given(self) -> bool:
        return bool(self.composition or self.operation)

    def hide_secrets(self, masker: Masker) -> None:
        """The engine finds them in files too, but cannot read a pipe a second time."""
        for data in (*self.cluster.secrets.values(), *self.connection_details.by_resource.values()):
            for value in data.values():
                masker.hide(value)
        hide_secrets_in(masker, [self.composite, self.context, *self.cluster.objects, *self.observed.values()])


def load_scenario(options: FunctionOptions) -> Scenario:
    cluster = files.read_cluster(
        options.required_resources or [], options.required_schemas, options.function_credentials or []
    )
    composite = files.read_composite(options.xr, options.xrd) if options.xr else None
    composition: list[Step] = []
    if options.composition and composite:
        composite, composition = files.read_pipeline(options.composition, composite, cluster)
    operation, unwatched = files.read_operation(options.operation, cluster) if options.operation else ([], "")
    names = list(dict.fromkeys(step.function for step in (*composition, *operation)))
    others = _other_functions(options, names)
    target = _target_name(options, names)
    for path, steps in ((options.composition, composition), (options.operation, operation)):
        if steps and all(step.function != target for step in steps):
            raise InputError(f"{path}: no step calls {target}. Leave this file out, or change --name.")
    return Scenario(
        composite=composite,
        composition=composition,
        operation=[] if unwatched else operation,
        unwatched=unwatched and f"The WatchOperation was not played: no given {unwatched} fits its watch.",
        meant_fatal=(options.fatal_message or "") if options.expect_fatal else None,
        observed=files.read_observed(options.observed_resources or []),
        connection_details=read_connection_details(options.connection_details or []),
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
        if len(found := fnmatch.filter(names, options.name)) > 1:
            raise InputError(f"--name {options.name} fits both {found[0]} and {found[1]}. Name one.")
        _require_called("--name", name := found[0] if found else options.name, names)
        return name
    elsewhere = {pair.partition("=")[0] for pair in options.function or []}
    candidates = [name for name in names if name not in elsewhere]
    if names and len(candidates) != 1:
        raise InputError(f"the pipeline calls {' and '.join(names)}. Say which is the target with --name.")
    return candidates[0] if names else ""


def _require_called(flag: str, name: str, names: list[str]) -> None:
    if name not in names:
        raise InputError(f"{flag}: no step calls {name}.{suggestion(name, names)} They call {', '.join(names)}.")
