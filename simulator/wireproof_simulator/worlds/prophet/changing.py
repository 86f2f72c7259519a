"""The keys of the `prophet` section that an operator can change while the cluster runs."""

from collections.abc import Mapping, Sequence
from typing import Any

from wireproof_protos.plumbing.validation import Keys
from wireproof_protos.prophet.settings import Settings
from wireproof_simulator.scenario.context import Context
from wireproof_simulator.scenario.registry import Changing
from wireproof_simulator.units import time_text
from wireproof_simulator.worlds.prophet.resolve import resolve_rules
from wireproof_simulator.worlds.prophet.rules import DEFAULT
from wireproof_simulator.worlds.prophet.section import Prophet

SETTINGS = (
    *("replicas", "location_labels", "joint_consensus", "max_down_time"),
    *("store_limit", "merge", "merge_time", "balance"),
)
SPARE_STORES = 2
"""Chaos may drain one store and lose the disk of another."""


def settings_of(section: Prophet) -> Settings:
    return Settings(**{key: getattr(section, key) for key in SETTINGS})


def changed(section: Prophet, values: Mapping[str, Any]) -> Prophet:
    """As in a live Prophet, a rule replaces the one with its id, and none can be deleted."""
    rules = {rule.id: rule for rule in section.rules}
    if DEFAULT in rules:
        fields = {"replicas": "count", "location_labels": "location_labels"}
        rules[DEFAULT] = rules[DEFAULT].model_copy(update={fields[key]: values[key] for key in fields if key in values})
    rules |= {rule.id: rule for rule in values.get("rules", ())}
    return section.model_copy(update={**values, "rules": list(rules.values())})


def _resolve(section: Prophet, key: str, value: Any, keys: Keys, context: Context) -> Any:
    machines = len(context.sites)
    if key == "replicas" and value > machines:
        raise context.error(keys, f"{value} replicas need as many stores, and there are {machines} machines.")
    return resolve_rules(value, keys, machines, context) if key == "rules" else value


def _draws(section: Prophet) -> Mapping[str, Sequence[tuple[Any, Any]]]:
    waits = [max(1.0, section.max_down_time * factor) for factor in (0.5, 1, 2)]
    draws: dict[str, Sequence[tuple[Any, Any]]] = {
        "max_down_time": [(time_text(each), each) for each in waits if each <= section.max_down_time + 60],
        "store_limit": [(each, each) for each in (section.store_limit, min(1e9, 4 * section.store_limit))],
        "joint_consensus": [(False, False), (True, True)],
        "balance": [(False, False), (section.balance, section.balance)],
    }
    if not section.rules and section.replicas + 2 <= min(15, section.stores - SPARE_STORES):
        draws["replicas"] = [(each, each) for each in (section.replicas, section.replicas + 2)]
    return draws


CHANGING = Changing((*SETTINGS, "rules"), _resolve, _draws)
