"""Numbers the machines of a cluster, and their racks and zones."""

from collections.abc import Iterable
from dataclasses import replace

from wireproof_simulator.kernel.machines import Site
from wireproof_simulator.scenario.model import Machines


def deal_sites(machines: Machines, count: int) -> list[Site]:
    """Machines are dealt round-robin to racks, and racks to zones."""
    racks = (index % (machines.zones * machines.racks_per_zone) for index in range(count))
    return number_sites(
        Site(
            f"machine-{index}",
            zone_name=f"zone-{rack % machines.zones}",
            rack_name=f"rack-{rack}",
            disk=machines.disk,
            hardware=machines.hardware,
        )
        for index, rack in enumerate(racks)
    )


def number_sites(named: Iterable[Site]) -> list[Site]:
    """In the order of first appearance. Racks of one name in different zones are different racks."""
    zones: dict[str, int] = {}
    racks: dict[tuple[str, str], int] = {}
    return [
        replace(
            site,
            zone=zones.setdefault(site.zone_name, len(zones)),
            rack=racks.setdefault((site.zone_name, site.rack_name), len(racks)),
        )
        for site in named
    ]
