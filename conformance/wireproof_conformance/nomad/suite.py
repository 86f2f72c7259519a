"""The suite's declaration."""

import contextlib
import dataclasses
from collections.abc import Iterator

from wireproof_conformance.engine import CaseRules, Suite, reference_command
from wireproof_conformance.nomad.inputs import HCL_SUFFIXES
from wireproof_conformance.nomad.options import PluginOptions
from wireproof_conformance.nomad.session import PluginSession


@contextlib.contextmanager
def _reference(options: PluginOptions) -> Iterator[PluginOptions]:
    command = reference_command("nomad", *["--driver"] * options.driver, defect=options.defect)
    yield dataclasses.replace(options, command=command, hazards=True, timeout=options.timeout or 10.0)


SUITE = Suite(
    name="nomad",
    title="Nomad plugin",
    scope="Covers loading, configuring and stopping a plugin, the life of a driver's tasks, and a device plugin's "
    "devices. Networks, volumes and users that a driver sets up for a task are not checked.",
    areas={
        "NOM-HS": "Handshake",
        "NOM-LIFE": "Life cycle",
        "NOM-INFO": "PluginInfo",
        "NOM-SCH": "Schema",
        "NOM-CFG": "SetConfig",
        "NOM-TOPO": "Topology",
        "NOM-DEV": "Devices",
        "NOM-DRV": "Drivers",
        "NOM-TASK": "Tasks",
    },
    checks=tuple(
        f"wireproof_conformance.nomad.checks.{module}"
        for module in (
            *("handshake", "info", "schema", "config", "topology", "streams", "devices"),
            *(f"tasks.{name}" for name in ("starting", "running", "stopping", "watching", "recovery", "generated")),
            *("lifecycle", "bad_config"),
        )
    ),
    session=PluginSession,
    options=PluginOptions,
    # The agent itself waits for ever.
    timeout=30.0,
    reference=_reference,
    never_copied=HCL_SUFFIXES,
    cases=CaseRules(
        options_at=lambda match, given: {"config": str(match)},
        independent=("NOM-HS-*", "NOM-INFO-00[1-8]", "NOM-SCH-*"),
    ),
)
