"""The options of `wireproof check nomad`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from wireproof_conformance.engine import CheckOptions, option

_PLUGIN = "Plugin"


@dataclass(frozen=True, kw_only=True)
class PluginOptions(CheckOptions):
    config: Annotated[
        Path | None,
        option("--config", "FILE", "The content of a config block that the plugin takes, in YAML or JSON.", _PLUGIN),
    ] = None
    topology: Annotated[
        str | None,
        option("--topology", "FILE", "The machine to tell it of: a preset, or from `wireproof topology`.", _PLUGIN),
    ] = None
