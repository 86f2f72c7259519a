"""Checks the `crossplane` section against the rest of its scenario, and reads its files."""

from wireproof_simulator.scenario.context import Context
from wireproof_simulator.worlds.crossplane.manifests import MANIFESTS, read_manifests
from wireproof_simulator.worlds.crossplane.section import Crossplane


def resolve(crossplane: Crossplane, context: Context) -> Crossplane:
    context.check_cores(["crossplane", "function_cores"], crossplane.function_cores)
    if crossplane.create_over > context.scenario.duration:
        raise context.error(["crossplane", "create_over"], "this must not be longer than `duration`.")
    _check_times("edits", [edit.at for edit in crossplane.edits], context)
    _check_times("scale_stores", [edit.at for edit in crossplane.scale_stores], context)
    _check_stores(crossplane, context)
    context.loaded[MANIFESTS] = read_manifests(crossplane, context)
    return crossplane


def _check_times(key: str, times: list[float], context: Context) -> None:
    for position, at in enumerate(times):
        if at >= context.scenario.duration:
            raise context.error(["crossplane", key, position, "at"], "this must be before `duration` is over.")
        if position and at < times[position - 1]:
            raise context.error(["crossplane", key, position, "at"], "list the entries in order of time.")


def _check_stores(crossplane: Crossplane, context: Context) -> None:
    stores, machines = context.stores, len(context.sites)
    if crossplane.scale_stores and not stores:
        raise context.error(["crossplane", "scale_stores"], "this needs a `prophet` section without `join`.")
    for position, edit in enumerate(crossplane.scale_stores):
        keys: list[str | int] = ["crossplane", "scale_stores", position, "to"]
        if edit.to > machines:
            raise context.error(
                keys, f"{edit.to} stores need as many machines, and there are {machines}. Add machines."
            )
        if edit.to < stores:
            raise context.error(keys, f"there are {stores} stores by then, and removing stores is not modelled.")
        stores = edit.to
