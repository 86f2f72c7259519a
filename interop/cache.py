"""Installs pinned outside programs by name, each into a folder of its own outside the checkout."""

import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

_USER_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
CACHE = Path(os.environ.get("WIREPROOF_INTEROP_CACHE") or _USER_CACHE / "wireproof-interop")


@dataclass(frozen=True)
class Program:
    name: str
    build: Callable[[Path], None]
    """Fills an empty folder."""
    pins: Sequence[str | Path]
    """Versions and source files. When one changes, the program is installed anew."""

    @property
    def folder(self) -> Path:
        """Where it is installed. Raises if `python -m interop.install` has not put it there."""
        if not self._marker.exists():
            raise FileNotFoundError(f"{self.name} is not installed. Run `tox -e interop`.")
        return self._folder

    def install(self) -> None:
        CACHE.mkdir(parents=True, exist_ok=True)
        with FileLock(CACHE / f"{self.name}.lock"):
            if not self._marker.exists():
                for outdated in CACHE.glob(f"{self.name}-{'[0-9a-f]' * 8}"):
                    shutil.rmtree(outdated)
                self._folder.mkdir()
                self.build(self._folder)
                self._marker.touch()

    @property
    def _folder(self) -> Path:
        pinned = b"\0".join(pin.read_bytes() if isinstance(pin, Path) else pin.encode() for pin in self.pins)
        return CACHE / f"{self.name}-{hashlib.sha256(pinned).hexdigest()[:8]}"

    @property
    def _marker(self) -> Path:
        return self._folder / ".installed"


def run(*argv: str | Path, cwd: Path | None = None, env: Mapping[str, str] | None = None) -> None:
    subprocess.run(argv, check=True, cwd=cwd, env={**os.environ, **(env or {})}, stdin=subprocess.DEVNULL)


def pip_install(prefix: Path, *requirements: str) -> None:
    run(prefix / "bin/python", "-m", "pip", "install", "--quiet", *requirements)


def virtual_environment(prefix: Path, *requirements: str) -> None:
    run(sys.executable, "-m", "venv", prefix)
    pip_install(prefix, *requirements)


def conda_environment(prefix: Path, *packages: str) -> None:
    """`prefix` must not exist yet."""
    run("micromamba", "create", "--yes", "--quiet", "--override-channels", "-c", "conda-forge", "-p", prefix, *packages)
