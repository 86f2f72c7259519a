"""Scenarios, written back as files."""

import math
import re
from typing import Any

import yaml


def one_line_yaml(value: Any) -> str:
    return _dump(value, flow=True).strip()


def scenario_text(data: dict[str, Any]) -> str:
    """Each fault stands on a line of its own."""
    rest = {key: value for key, value in data.items() if key != "faults"}
    faults = [f"  - {one_line_yaml(entry)}\n" for entry in data["faults"]]
    return "".join([_dump(rest, flow=None), "faults:\n" if faults else "faults: []\n", *faults])


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


# Scenario files read 1e3 as a number, which YAML 1.1 does not, so such a name needs quotes.
_Dumper.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"^[-+]?[\d.]+[eE][-+]?\d+$"), list("-+0123456789"))


def _dump(value: Any, *, flow: bool | None) -> str:
    return yaml.dump(value, Dumper=_Dumper, default_flow_style=flow, sort_keys=False, width=math.inf)
