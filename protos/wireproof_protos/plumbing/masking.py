"""Keeps secrets out of text and data, and bounds their size."""

import base64
import json
import operator
import re
import sys
import urllib.parse
from functools import lru_cache
from itertools import takewhile
from typing import Any

from wireproof_protos.plumbing.secret_places import parts_of, rewritten, spelt, without_secrets

MAX_TEXT = 2_000
MAX_ITEMS = 100
SHORTEST_SECRET = 4
TELLING_PIECE = 12
"""A part of a secret is masked from this length on."""
REDACTED = "[redacted]"

# Through its last line or, if it was cut off, as far as it looks like one.
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?:[\w+/=:,\s\\]|-(?!-))*+(?:-----END [A-Z ]{0,40}-----)?"
)


class Masker:
    def __init__(self) -> None:
        self._spellings: set[str] = set()
        self._ordered: list[str] = []
        # Messages repeat the same keys and short values thousands of times.
        self._short_text = lru_cache(4096)(self._text)

    def hide(self, secret: bytes) -> None:
        """Masks this value from now on. A very short one would match ordinary words, and is not masked."""
        parts = [part.encode(errors="replace") for part in parts_of(secret.decode(errors="replace"))]
        long_enough = [each for each in (secret, *parts) if len(each.strip()) >= SHORTEST_SECRET]
        self._add({spelling for each in long_enough for spelling in _spellings(each)})

    def learn(self, other: "Masker") -> None:
        self._add(other._spellings)

    def _add(self, spellings: set[str]) -> None:
        if not spellings <= self._spellings:
            self._spellings |= spellings
            self._ordered = sorted(self._spellings, key=lambda known: (-len(known), known))
            self._short_text.cache_clear()

    def text(self, text: str, limit: int = MAX_TEXT) -> str:
        return self._short_text(text, limit) if len(text) <= MAX_TEXT else self._text(text, limit)

    def _text(self, text: str, limit: int) -> str:
        text = _PRIVATE_KEY.sub(REDACTED, text)
        for spelling in self._ordered:
            text = text.replace(spelling, REDACTED)
        for spelling in self._ordered:
            text = _without_beginnings(text, spelling)
        # Beyond the limit too, since the shape that gives a secret away may end there.
        shown = without_secrets(text[: limit + MAX_TEXT], REDACTED)
        text = f"{shown[:limit]}... ({len(text):,} characters)" if len(text) > limit else shown
        return text.encode(errors="backslashreplace").decode()

    def data(self, value: Any, *, whole: bool = False) -> Any:
        """`whole` is for data of our own making: nothing is cut, and no field is emptied because of its name."""
        return self._masked(value if whole else rewritten(value, lambda secret, encoded: REDACTED), whole)

    def _masked(self, value: Any, whole: bool) -> Any:
        longest, most = (sys.maxsize, sys.maxsize) if whole else (MAX_TEXT, MAX_ITEMS)
        if isinstance(value, str):
            return self.text(value, longest)
        if not isinstance(value, dict | list):
            return REDACTED if isinstance(value, int | float) and spelt(value) in self._spellings else value
        more = [f"... {len(value) - most:,} more"] if len(value) > most else []
        if isinstance(value, list):
            return [*(self._masked(item, whole) for item in value[:most]), *more]
        kept = {self.text(key, longest): self._masked(item, whole) for key, item in list(value.items())[:most]}
        return kept | dict.fromkeys(more)


def _spellings(secret: bytes) -> set[str]:
    text = secret.decode(errors="replace").strip()
    found = {text, base64.b64encode(secret).decode(), secret.hex(), urllib.parse.quote(text, safe="")}
    found |= {json.dumps(text, ensure_ascii=ascii_only)[1:-1] for ascii_only in (True, False)}
    found.add(urllib.parse.unquote(text))
    if text.isdecimal() and 7 <= len(text) <= 17:
        # As Go prints a number that went through a Struct.
        found.add(f"{text[0]}.{text[1:].rstrip('0')}e+{len(text) - 1:02}")
    # A log shows one line of a key, and an Authorization header has a password at any offset in base64.
    pieces = {line.strip() for line in text.splitlines()}
    for offset in range(3):
        aligned = secret[offset:]
        pieces.add(base64.b64encode(aligned[: len(aligned) // 3 * 3]).decode())
    return found | {piece for piece in pieces if len(piece) >= TELLING_PIECE}


def _without_beginnings(text: str, spelling: str) -> str:
    """A message may have cut the secret off."""
    if len(spelling) <= TELLING_PIECE or (start := spelling[:TELLING_PIECE]) not in text:
        return text
    first, *rest = text.split(start)
    tail = spelling[TELLING_PIECE:]
    shared = [len(list(takewhile(bool, map(operator.eq, after, tail)))) for after in rest]
    return REDACTED.join([first, *(after[length:] for after, length in zip(rest, shared, strict=True))])
