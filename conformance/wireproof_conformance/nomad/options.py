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
        option("--config", "FILE", "The plugin's config: an agent file or its plugin block in HCL, or YAML.", _PLUGIN),
    ] = None
    task: Annotated[
        Path | None,
        option("--task", "FILE", "For a driver, a job file or its config block. wireproof adds the command.", _PLUGIN),
    ] = None
    driver: Annotated[
        bool,
        option(
            "--driver", "", "With --reference: the task driver, and not the device plugin.", _PLUGIN, use=Use.COMMAND
        ),
    ] = False
    topology: Annotated[
        str | None,
        option(
            "--topology",
            "FILE",
            "A machine to describe to the plugin: a preset, or a file from `wireproof topology`.",
            _PLUGIN,
            use=Use.DATA,
            path=True,
        ),
    ] = None

    def validate(self) -> None:
        super().validate()
        if self.driver and (self.defect or not self.reference):
            raise InputError("--driver goes only with --reference and no --defect. Any other plugin says what it is.")
        if self.image is not None:
            raise InputError(
                "Nomad runs a plugin as its own child process and never in a container, so --image would check "
                "something else. Copy the program out of the image and give it to --exec."
            )
