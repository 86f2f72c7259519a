"""A scenario's machines: dealt from a count, read from an inventory, or brought by a world."""

from collections.abc import Mapping
from typing import Any

from wireproof_protos.nomad.presets import PRESETS
from wireproof_simulator.kernel.machines import Site
from wireproof_simulator.scenario.context import Context
from wireproof_simulator.scenario.inventory import read_inventory
from wireproof_simulator.scenario.registry import world_kinds
from wireproof_simulator.scenario.sites import deal_sites


def read_cluster(context: Context, sections: Mapping[str, Any]) -> list[Site]:
    try:
        hardware = context.hardware.look_up(context.scenario.machines.hardware, context.folder)
    except ValueError as error:
        raise context.error(["machines", "hardware"], f"{error}.") from None
    if hardware not in PRESETS:
        context.file(["machines", "hardware"], context.scenario.machines.hardware.strip())
    machines = context.scenario.machines.model_copy(update={"hardware": hardware})
    context.update("machines", machines)
    for name, section in sections.items():
        if (bring := world_kinds()[name].sites) and (sites := bring(section, context)):
            return sites
    if machines.inventory:
        context.refuse("machines", machines, ("count", "zones", "racks_per_zone"), "the inventory")
        path = context.file(["machines", "inventory"], machines.inventory)
        sites, columns = read_inventory(path, machines, context.hardware)
        context.notes.append(f"{machines.inventory}: {columns}")
        return sites
    if machines.count is None:
        raise context.error(["machines"], "give `count` or `inventory` here, or a `snapshot` under prophet.")
    if machines.count < machines.zones:
        raise context.error(["machines", "zones"], f"{machines.count} machines cannot fill {machines.zones} zones.")
    return deal_sites(machines, machines.count)
