"""The options of `wireproof check nomad`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from wireproof_conformance.engine import CheckOptions, Use, option
from wireproof_protos.errors import InputError

_PLUGIN = "Plugin"


@dataclass(frozen=True, kw_only=True)
class PluginOptions(CheckOptions):
    config: Annotated[
        Path | None,
        option("--config", "FILE", "The content of a config block that the plugin takes, in YAML or JSON.", _PLUGIN),
    ] = None
    topology: Annotated[
        str | None,
        option(
            "--topology",
            "FILE",
            "The machine to tell it of: a preset, or from `wireproof topology`.",
            _PLUGIN,
            use=Use.DATA,
            path=True,
        ),
    ] = None

    def validate(self) -> None:
        super().validate()
        if self.image is not None:
            raise InputError(
                "Nomad runs a plugin as its own child process and never in a container, so --image would check "
                "something else. Copy the program out of the image and give it to --exec."
            )
