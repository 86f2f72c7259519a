"""Reads the files that a scenario names."""

from pathlib import Path

from wireproof_protos.errors import InputError


def read_limited(path: Path, limit: int) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot read it: {error.strerror}. Check the path.") from None
    if len(content) > limit:
        raise InputError(f"{path}: larger than the limit of {limit >> 20} MiB.")
    return content
