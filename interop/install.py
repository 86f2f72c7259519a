"""Installs the programs that the interop tests need. The tests themselves run with no network.

Arguments are those for pytest: if they name folders such as interop/crossplane, only those are prepared.
"""

import importlib
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from interop.cache import Program


def _install(program: Program) -> None:
    began = time.monotonic()
    program.install()
    print(f"{program.name} is ready ({time.monotonic() - began:.0f} s)", flush=True)


def main() -> None:
    protocols = [path.parent.name for path in sorted(Path(__file__).parent.glob("*/installs.py"))]
    named = [name for name in protocols if any(f"interop/{name}" in argument for argument in sys.argv[1:])]
    modules = [importlib.import_module(f"interop.{name}.installs") for name in named or protocols]
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(_install, [program for module in modules for program in module.PROGRAMS]))


if __name__ == "__main__":
    main()
