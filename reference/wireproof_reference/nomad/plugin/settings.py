"""The plugin's schema, which uses every kind of node, and the reading of a config that follows it."""

import math
from dataclasses import dataclass
from typing import Any, TypeVar

from wireproof_protos.nomad import specs
from wireproof_protos.nomad.specs import attr, default, literal, object_

Kind = TypeVar("Kind")

MOST_DEVICES_PER_NODE = 64

SCHEMA = object_(
    vendor=default(attr("string", "vendor"), literal('"wireproof"')),
    devices_per_node=default(attr("number", "devices_per_node"), literal("1")),
    enabled=default(attr("bool", "enabled"), literal("true")),
    share=attr("number"),
    unhealthy=attr("list(string)"),
    model=specs.block(object_(name=attr("string", required=True), memory_mib=attr("number"))),
    attributes=specs.block_attrs("string"),
    slot=specs.block_list(object_(pci_bus_id=attr("string", required=True))),
    feature=specs.block_set(object_(name=attr("string", required=True)), max_items=16),
    pool=specs.block_map(object_(size=default(attr("number", "size"), literal("1"))), "name"),
    temperature=specs.array(attr("number", "min_celsius"), attr("number", "max_celsius")),
    revision=literal("1"),
)


class Refusal(Exception):
    """A config that the plugin does not take."""


@dataclass(frozen=True)
class Settings:
    vendor: str
    model: str
    devices_per_node: int
    unhealthy: frozenset[str]
    """Device ids."""
    bus_ids: tuple[str, ...]
    """For the first devices, in order."""
    attributes: dict[str, str | float]


def read_settings(config: object) -> Settings:
    """`config` is what a MessagePack decoder returns. Keys that the schema lacks are ignored."""
    root = need(config, dict, "the config")
    model = optional(root, "model", dict, {"name": "accelerator"})
    vendor, name = need(root.get("vendor"), str, "vendor"), need(model.get("name"), str, "model.name")
    if not vendor or not name:
        raise Refusal("vendor and model.name may not be empty")
    count = number(root.get("devices_per_node"), "devices_per_node")
    if count not in range(MOST_DEVICES_PER_NODE + 1):
        raise Refusal(f"devices_per_node must be a whole number from 0 to {MOST_DEVICES_PER_NODE}")
    return Settings(
        vendor,
        name,
        int(count) if need(root.get("enabled"), bool, "enabled") else 0,
        frozenset(need(id_, str, "unhealthy") for id_ in optional(root, "unhealthy", list, [])),
        tuple(_of_each_block(root, "slot", "pci_bus_id")),
        _attributes(root, model),
    )


def _attributes(root: dict[str, Any], model: dict[str, Any]) -> dict[str, str | float]:
    numbers = {"share": root.get("share"), "memory_mib": model.get("memory_mib"), "revision": root.get("revision")}
    numbers |= zip(("min_celsius", "max_celsius"), optional(root, "temperature", list, []), strict=False)
    for name, pool in optional(root, "pool", dict, {}).items():
        numbers[f"pool_{name}"] = need(pool, dict, "pool").get("size")
    texts = {str(key): need(text, str, "attributes") for key, text in optional(root, "attributes", dict, {}).items()}
    if features := _of_each_block(root, "feature", "name"):
        texts["features"] = ",".join(sorted(features))
    return {**texts, **{key: number(value, key) for key, value in numbers.items() if value is not None}}


def _of_each_block(root: dict[str, Any], block: str, key: str) -> list[str]:
    return [need(need(item, dict, block).get(key), str, f"{block}.{key}") for item in optional(root, block, list, [])]


def need(value: object, kind: type[Kind], name: str) -> Kind:
    if not isinstance(value, kind):
        words: dict[type, str] = {
            dict: "a map",
            list: "an array",
            str: "a string",
            bytes: "bytes",
            bool: "true or false",
        }
        raise Refusal(f"{name} must be {words[kind]}")
    return value


def optional(body: dict[str, Any], key: str, kind: type[Kind], otherwise: Kind) -> Kind:
    """Nomad sends every key, with nil for what the operator left out."""
    return otherwise if body.get(key) is None else need(body[key], kind, key)


def number(value: Any, name: str) -> float:
    """Nomad sends a number that no double holds exactly, such as 0.1, as a string."""
    try:
        if type(value) in (int, float, str) and math.isfinite(result := float(value)):
            return result
    except ValueError:
        pass
    raise Refusal(f"{name} must be a number")
