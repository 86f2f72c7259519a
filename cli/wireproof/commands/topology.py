"""`wireproof topology`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from wireproof.commands.listing import print_table
from wireproof_protos.errors import InputError
from wireproof_protos.nomad.presets import PRESETS
from wireproof_protos.nomad.sysfs import read_machine
from wireproof_protos.nomad.topology import Topology
from wireproof_protos.nomad.topology_file import like_cores, load_topology, topology_data, topology_yaml
from wireproof_protos.plumbing.out_folder import write_own

command = typer.Typer(
    add_completion=False, pretty_exceptions_enable=False, context_settings={"help_option_names": ["-h", "--help"]}
)


@command.command()
def topology(
    name: Annotated[
        str | None,
        typer.Argument(metavar="[PRESET|FILE]", help=f"Instead of this machine: {', '.join(PRESETS)}, or a file."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also save it: as JSON if the name ends in .json, else as YAML.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the file's content as JSON.")] = False,
    root: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Read a copy of another machine's /sys and /proc in here.")
    ] = None,
) -> None:
    """Print or save this machine's NUMA layout as a Nomad agent sees it, for scenarios and the Nomad suite."""
    if name is not None and root:
        raise InputError("--root reads a machine. Give either that or a preset or file.")
    machine = read_machine(root or Path("/")) if name is None else load_topology(name)
    json_text = json.dumps(topology_data(machine), indent=2)
    if out:
        _save(out, f"{json_text}\n" if out.suffix == ".json" else topology_yaml(machine))
    if as_json:
        print(json_text)
        return
    _describe(machine)
    if out:
        print(f"\nSaved to {out}")


def _save(path: Path, text: str) -> None:
    if path.exists() and not path.is_file():
        raise InputError(f"{path}: --out names a file to write, and this is not one.")
    if not (path.exists() and path.read_bytes() == text.encode()):
        write_own(path, text)


def _describe(machine: Topology) -> None:
    counts = {"socket": len(machine.sockets), "NUMA node": len(machine.nodes), "logical CPU": len(machine.cores)}
    print(", ".join(f"{count} {noun}{'s' * (count != 1)}" for noun, count in counts.items()))
    print(f"Compute: {machine.total_compute:,} MHz in total, {machine.usable_compute:,} MHz usable\n")
    rows = [
        [ids, core.socket, core.node, core.grade, core.speed, core.max_speed or "", "disabled" * core.disabled]
        for ids, core in like_cores(machine).items()
    ]
    print_table(("CPUs", "socket", "node", "grade", "MHz", "max MHz", ""), rows)
    print()
    if machine.distances:
        table = [[f"node {node}", *row] for node, row in zip(machine.nodes, machine.distances, strict=True)]
        print_table(("distance", *map(str, machine.nodes)), table)
    else:
        print("No distances. Nomad describes a machine so when it cannot read its nodes or CPU speeds.")
