"""Programs that a suite starts by itself, and that outlast one case."""

import contextlib
import tempfile
from pathlib import Path

from wireproof_conformance.engine.options.common import CheckOptions
from wireproof_conformance.engine.targets.command import CommandTarget
from wireproof_conformance.engine.transcript import Transcript


def startable(options: CheckOptions, folder: Path, transcript: Transcript) -> CommandTarget:
    """What the options' --exec or --image names, not yet started."""
    if options.command is not None:
        return CommandTarget(options.command, folder, options.wait or 60.0, transcript)
    from wireproof_conformance.engine.targets.containers.target import ImageTarget

    return ImageTarget(options, folder, options.wait or 60.0, transcript)


class SharedTargets(contextlib.ExitStack):
    """One target for each command or image. They all end with the last case."""

    def __init__(self) -> None:
        super().__init__()
        self.targets: dict[tuple[str | None, str | None], CommandTarget] = {}
        self.failed: dict[CommandTarget, str] = {}
        """Why one did not come up, so that no later case waits for it again."""

    def get(self, options: CheckOptions) -> CommandTarget:
        key = options.command, options.image
        if key not in self.targets:
            scratch = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="wireproof-")))
            self.targets[key] = startable(options, scratch / "dir", Transcript())
            self.callback(self.targets[key].close)
        return self.targets[key]
