"""The files that a run's options name."""

import os
from pathlib import Path

from wireproof_conformance.engine.options.common import CheckOptions
from wireproof_conformance.engine.options.declaration import Use, given_flags


def input_files(options: CheckOptions, *, public: bool = True) -> dict[Path, list[Path]]:
    """For each path among the suite's inputs: the file itself, or a folder's YAML and JSON files.

    Only a DIR is searched in depth. A pipe is left out, since it can be read only once.
    """
    found = {}
    for flag in given_flags(options):
        named = () if flag.use is Use.GATE or (flag.public and not public) else map(flag.path_in, flag.items(options))
        for path in map(Path, filter(None, named)):
            within = sorted(path.glob("**/*" if flag.metavar == "DIR" else "*")) if os.path.isdir(path) else []  # noqa: PTH112
            files = [file for file in within if file.suffix.lower() in (".yaml", ".yml", ".json")] or [path]
            found[path] = [file for file in files if os.path.isfile(file)]  # noqa: PTH113  It never raises.
    return found
