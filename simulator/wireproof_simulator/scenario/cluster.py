"""A scenario's machines: dealt from a count, or read from an inventory or a snapshot."""

from collections.abc import Sequence
from dataclasses import replace

from wireproof_protos.nomad.presets import PRESETS
from wireproof_simulator.kernel.machines import Site
from wireproof_simulator.prophet.section import Prophet
from wireproof_simulator.scenario.context import Context
from wireproof_simulator.scenario.inventory import read_inventory
from wireproof_simulator.scenario.sites import deal_sites
from wireproof_simulator.scenario.snapshot import read_snapshot


def read_cluster(context: Context) -> None:
    """Fills in the context's sites, and its placements if there is a snapshot."""
    try:
        hardware = context.hardware.look_up(context.scenario.machines.hardware, context.folder)
    except ValueError as error:
        raise context.error(["machines", "hardware"], f"{error}.") from None
    if hardware not in PRESETS:
        context.file(["machines", "hardware"], context.scenario.machines.hardware.strip())
    context.update("machines", context.scenario.machines.model_copy(update={"hardware": hardware}))
    context.sites = _sites(context)


def _sites(context: Context) -> list[Site]:
    machines, prophet = context.scenario.machines, context.scenario.prophet
    if prophet and prophet.snapshot:
        _refuse(context, "machines", ("inventory", "zones", "racks_per_zone"), "the snapshot")
        _refuse(context, "prophet", ("stores", "shards"), "the snapshot")
        return _snapshot_sites(context, prophet, prophet.snapshot)
    if machines.inventory:
        _refuse(context, "machines", ("count", "zones", "racks_per_zone"), "the inventory")
        path = context.file(["machines", "inventory"], machines.inventory)
        sites, columns = read_inventory(path, machines, context.hardware)
        context.notes.append(f"{machines.inventory}: {columns}")
        return sites
    if machines.count is None:
        raise context.error(["machines"], "give `count` or `inventory` here, or a `snapshot` under prophet.")
    if machines.count < machines.zones:
        raise context.error(["machines", "zones"], f"{machines.count} machines cannot fill {machines.zones} zones.")
    return deal_sites(machines, machines.count)


def _snapshot_sites(context: Context, prophet: Prophet, name: str) -> list[Site]:
    """A `count` beyond the snapshot's stores adds empty machines, dealt round-robin to its racks."""
    machines, snapshot = context.scenario.machines, read_snapshot(context.file(["prophet", "snapshot"], name))
    sites = snapshot.sites(machines)
    context.placements = snapshot.placements(prophet.shard_size)
    context.update("prophet", prophet.model_copy(update={"stores": len(sites)}))
    if machines.count and machines.count < len(sites):
        raise context.error(["machines", "count"], f"the snapshot alone has {len(sites)} machines.")
    racks = list({site.rack: site for site in sites}.values())
    return sites + [
        replace(racks[index % len(racks)], name=f"machine-{index}", disk=machines.disk, used=None)
        for index in range(len(sites), machines.count or 0)
    ]


def _refuse(context: Context, section: str, keys: Sequence[str], source: str) -> None:
    for key in keys:
        if key in getattr(context.scenario, section).model_fields_set:
            raise context.error([section, key], f"this comes from {source}. Leave it out.")
