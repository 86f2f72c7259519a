"""Command lines for the real services. programs/service.py describes their flags."""

from pathlib import Path

from interop.coala.installs import EASYFL

_LAUNCHER = Path(__file__).parent / "programs/service.py"


def command(role: str, *flags: object) -> list[str]:
    """Starts the real "server", "client" or "tracker". It needs at least --port and --dir."""
    return [str(word) for word in (EASYFL.folder / "env/bin/python", _LAUNCHER, role, *flags)]
