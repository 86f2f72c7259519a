"""What a command does before its arguments are parsed, since a mistake in them is a failed run too."""

import argparse
from pathlib import Path

from wireproof_protos.plumbing.out_folder import OutFolder

DEFAULT_OUT = Path("wireproof-report")


def path_after(flag: str, arguments: list[str]) -> Path | None:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument(flag, dest="path", type=Path, nargs="?")
    path: Path | None = parser.parse_known_args(arguments)[0].path
    return path


def starts_a_run(arguments: list[str]) -> bool:
    return not {"-h", "--help", "--list-cases"} & set(arguments)


def clear_last_results(arguments: list[str], *names: str) -> None:
    if starts_a_run(arguments):
        OutFolder(path_after("--out", arguments) or DEFAULT_OUT).clear(*names)
