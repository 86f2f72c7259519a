"""What the commands that run real programs and rewrite the manual share."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path

from interop.cache import Program
from interop.checking import ROOT


def with_block(page: str, name: str, text: str) -> str:
    """Puts `text` between the comments `<!-- NAME -->` and `<!-- end -->`."""
    before, begin, rest = page.partition(f"<!-- {name} -->\n")
    return f"{before}{begin}\n{text}\n\n{rest[rest.index('<!-- end -->') :]}"


def leave_the_network(module: str, programs: Iterable[Program]) -> None:
    """Installs the programs, and then starts the command again with only loopback, unless it has no more."""
    for program in programs:
        program.install()
    if Path("/proc/self/net/route").read_text().splitlines()[1:]:
        wrapper = str(ROOT / "interop/loopback-only")
        os.execv(wrapper, [wrapper, sys.executable, "-m", module, *sys.argv[1:]])
