"""The error that a user can put right."""

import contextlib
import difflib
from collections.abc import Iterable, Iterator
from pathlib import Path


class InputError(Exception):
    """A bad option, file or target. The message names the cause and the remedy; commands exit with 2."""


@contextlib.contextmanager
def writing_to(out: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{out}: cannot write reports there: {error.strerror}. Choose another --out.") from None


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence to append to an error about an unknown word; empty when nothing is close."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    close = difflib.get_close_matches(word.casefold(), by_folded, n=1)
    return f" Did you mean {by_folded[close[0]]}?" if close else ""
