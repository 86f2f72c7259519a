"""The error that a user can put right."""

import difflib
from collections.abc import Iterable


class InputError(Exception):
    """A bad option, file or target. The message names the cause and the remedy; commands exit with 2."""


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence to append to an error about an unknown word; empty when nothing is close."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    close = difflib.get_close_matches(word.casefold(), by_folded, n=1)
    return f" Did you mean {by_folded[close[0]]}?" if close else ""
