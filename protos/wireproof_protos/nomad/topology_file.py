"""The topology file: a machine in YAML or JSON, with like cores on one line."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from wireproof_protos.errors import InputError, suggestion
from wireproof_protos.nomad.presets import PRESETS
from wireproof_protos.nomad.topology import Core, Grade, Topology, format_ids, parse_ids
from wireproof_protos.plumbing.documents import Document, dump_documents, read_document

SCHEMA = "wireproof.topology/1"


def _as_id_list(value: Any) -> Any:
    """YAML reads `3` as a number, and people write `[0, 1]`."""
    items = value if isinstance(value, list) else [value]
    return ",".join(map(str, items)) if all(type(item) in (int, str) for item in items) else value


def _some_ids(text: str) -> str:
    if not parse_ids(text):
        raise ValueError("name at least one core, as in 0-3,8")
    return text


# Nomad keeps node ids, socket ids and distances in eight bits.
_Byte = Annotated[int, Field(ge=0, le=255, strict=True)]
_Megahertz = Annotated[int, Field(ge=0, lt=2**40, strict=True)]


class _Cores(BaseModel):
    model_config = ConfigDict(extra="forbid")

    ids: Annotated[str, BeforeValidator(_as_id_list), AfterValidator(_some_ids)]
    node: _Byte = 0
    socket: _Byte = 0
    grade: Grade = Grade.PERFORMANCE
    base_speed: _Megahertz = 0
    max_speed: _Megahertz = 0
    guess_speed: _Megahertz = 0
    disabled: bool = False


class _File(BaseModel):
    model_config = ConfigDict(extra="forbid")

    format: Literal["wireproof.topology/1"] = Field(alias="schema")
    nodes: list[_Byte] = Field(default=[0], min_length=1)
    distances: list[list[_Byte]] = []
    cores: list[_Cores] = Field(min_length=1)
    cpu_total_compute: _Megahertz = 0
    reserved_cpu: _Megahertz = 0


def load_topology(name: str, folder: Path = Path()) -> Topology:
    """A preset by its name, or else a file, relative to `folder`. Raises InputError."""
    if name in PRESETS:
        return PRESETS[name]
    if not (folder / name).exists():
        raise InputError(
            f"{name} is neither a file nor a preset.{suggestion(name, PRESETS)} The presets are "
            f"{', '.join(PRESETS)}, and `wireproof topology --out FILE` saves this machine."
        )
    return _read(read_document(folder / name))


def _read(document: Document) -> Topology:
    file = document.parse(_File)
    size = len(file.nodes)
    if file.nodes != sorted(set(file.nodes)):
        raise document.error(["nodes"], "list each node once, in ascending order.")
    if file.distances and [len(row) for row in file.distances] != [size] * size:
        raise document.error(["distances"], f"give {size} rows of {size}, one for each node, or leave it out.")
    cores: dict[int, Core] = {}
    for position, group in enumerate(file.cores):
        if group.node not in file.nodes:
            raise document.error(["cores", position, "node"], f"node {group.node} is not listed under nodes.")
        ids, traits = parse_ids(group.ids), group.model_dump(exclude={"ids"})
        if twice := cores.keys() & ids:
            raise document.error(["cores", position, "ids"], f"an earlier line has {format_ids(twice)} too.")
        cores |= {id_: Core(id_, **traits) for id_ in ids}
    topology = Topology(
        tuple(file.nodes),
        tuple(map(tuple, file.distances)),
        tuple(cores[id_] for id_ in sorted(cores)),
        file.cpu_total_compute,
        file.reserved_cpu,
    )
    if not topology.total_compute:
        raise document.error(["cores"], "no core has a speed. Give base_speed, in MHz.")
    return topology


def like_cores(topology: Topology) -> dict[str, Core]:
    """One core for each group that differs only in id, by the group's id list."""
    groups: dict[Core, list[int]] = {}
    for core in topology.cores:
        groups.setdefault(replace(core, id=0), []).append(core.id)
    return {format_ids(ids): core for core, ids in groups.items()}


def topology_data(topology: Topology) -> dict[str, Any]:
    """The content of a file, as JSON data."""
    settings = {"cpu_total_compute": topology.total_override, "reserved_cpu": topology.withheld}
    return {
        "schema": SCHEMA,
        "nodes": list(topology.nodes),
        "distances": [list(row) for row in topology.distances],
        "cores": [
            {"ids": ids, "node": core.node, "socket": core.socket, "grade": core.grade.value}
            | {
                key: value
                for key in ("base_speed", "max_speed", "guess_speed", "disabled")
                if (value := getattr(core, key))
            }
            for ids, core in like_cores(topology).items()
        ],
    } | {key: value for key, value in settings.items() if value}


def topology_yaml(topology: Topology) -> str:
    return dump_documents([topology_data(topology)], compact=True)
