"""Values for a status that only a provider could fill in. Each can be told from the user's own."""

import random
import re
import string
import zlib
from collections.abc import Sequence
from functools import cache
from typing import Any

from wireproof_conformance.composition.life.reads import Read
from wireproof_protos.wellknown import Object
from wireproof_reference.crossplane.apiserver.refusals import Ground, Keys, Refusal, leaves
from wireproof_reference.crossplane.apiserver.schemas import PRESERVES, schema_of_member
from wireproof_reference.crossplane.caller.statuses import TIME
from wireproof_reference.crossplane.objects import mapping

MARK, NUMBER, ADDRESS = "made-up", 4242, "192.0.2.42"
_DEEPEST, _LONGEST_LIST = 6, 16
_OF_TROUBLE = re.compile(r"(?i)conditions|error|fail|message|reason|warning")
_GOOD_NEWS = re.compile(r"(?i)ready|available|active|running|succeeded|healthy|synced|bound")


class MadeUp:
    def __init__(self) -> None:
        self._guessed: set[str] = set()
        """Values of which not even the type is known."""

    def text(self, key: str, field: str) -> str:
        word = f"{MARK}-{zlib.crc32(f'{key}/{field}'.encode()) % 0xFFFF:04x}"
        if re.search(r"^arn|Arn", field):
            global_ = re.search(r"(?i)role|policy|user", f"{key} {field}")
            return f"arn:aws:{'iam:' if global_ else 'service:us-east-1'}:123456789012:resource/{word}"
        if re.search(r"^(url|issuer)$|Url$", field):
            return f"https://{word}.example.org"
        return ADDRESS if re.search(r"^ip$|Ip$|IP$|[iI]pAddress$", field) else word

    def from_schema(self, key: str, schema: Object, keys: Keys = ()) -> Any:
        field = next((each for each in reversed(keys) if isinstance(each, str)), "")
        if choices := schema.get("enum"):
            return next((each for each in choices if _GOOD_NEWS.fullmatch(str(each))), choices[0])
        match schema.get("type"):
            case "string":
                return TIME if schema.get("format") == "date-time" else self.text(key, field)
            case "integer" | "number":
                return 1 if field == "observedGeneration" else NUMBER
            case "boolean":
                return bool(_GOOD_NEWS.search(field))
            case "array":
                return [self.from_schema(key, mapping(schema, "items"), (*keys, 0))] if len(keys) < _DEEPEST else []
        members = mapping(schema, "properties") if len(keys) < _DEEPEST else {}
        return {n: self.from_schema(key, mapping(members, n), (*keys, n)) for n in members if not _OF_TROUBLE.search(n)}

    def with_reads(self, key: str, status: Object, reads: Sequence[Read], schema: Object | None) -> Object:
        """Adds what is read and missing, unless the schema shows that no provider would write it."""
        for read in sorted(reads, key=lambda read: (-len(read.keys), not isinstance(read.wanted, re.Pattern))):
            described = _described(schema, read.keys)
            if read.keys[0] != "conditions" and described is not None:
                value = read.wanted
                if isinstance(value, re.Pattern):
                    value = self._matching(key, value) if described.get("type", "string") == "string" else None
                if value is None and "type" in described:
                    value = self.from_schema(key, described, read.keys)
                elif value is None:
                    value = self._guess(key, read.keys)
                status = _put(status, read.keys, value, replace=read.wanted is not None)
        return status

    def excuses(self, refusal: Refusal) -> bool:
        """Whether a real value might be accepted where a made-up one is not."""
        values = [str(value) for _, value in leaves(refusal.value)]
        if refusal.ground is Ground.TYPE:
            return any(guess in value for guess in self._guessed for value in values)
        return any(map(is_made_up, values)) and (
            refusal.ground is Ground.RULE or not isinstance(refusal.value, dict | list)
        )

    def _matching(self, key: str, pattern: re.Pattern[str]) -> str | None:
        word = self.text(key, pattern.pattern[-1:])
        usual = (
            word,
            str(NUMBER),
            f"arn:aws:iam::123456789012:role/{word}",
            self.text(key, "arn"),
            self.text(key, "url"),
        )
        if not (found := next(filter(pattern.search, usual), None)) and (least := _least_match(pattern)) is not None:
            found = next(filter(pattern.search, (least + word, least)))
        return found

    def _guess(self, key: str, keys: Keys) -> Any:
        field = next(each for each in reversed(keys) if isinstance(each, str))
        if keys[-1] in ("atProvider", "manifest", "status"):
            return {}
        numeric = re.search(r"(^p|P)ort$|Count$|[rR]eplicas$", field)
        value: Any = NUMBER if numeric else self.text(key, field)
        self._guessed.add(str(value))
        return [value] if keys[-1] == field and re.search(r"Ids$|Arns$", field) else value


@cache
def _least_match(pattern: re.Pattern[str]) -> str | None:
    from hypothesis import Phase, errors, find, settings, strategies

    try:
        texts = strategies.from_regex(pattern, fullmatch=True, alphabet=string.printable)
        return find(texts, bool, settings=settings(database=None, phases=[Phase.generate]), random=random.Random(0))
    except errors.HypothesisException:
        return None


def is_made_up(value: str) -> bool:
    return any(mark in value.lower() for mark in (MARK, str(NUMBER), ADDRESS))


def _described(schema: Object | None, keys: Keys) -> Object | None:
    """The schema of that place: empty if anything may stand there, and None if nothing may."""
    for key in keys:
        if schema is None:
            return {}
        if (member := schema_of_member(schema, key)) is None and not schema.get(PRESERVES):
            return None
        schema = member
    return schema or {}


def _put(holder: Any, keys: Keys, value: Any, *, replace: bool) -> Any:
    if not keys:
        return value if holder is None or (replace and not isinstance(holder, dict | list)) else holder
    key, rest = keys[0], keys[1:]
    if isinstance(key, str) and isinstance(holder, dict | None):
        return (holder or {}) | {key: _put((holder or {}).get(key), rest, value, replace=replace)}
    if isinstance(key, int) and isinstance(holder, list | None) and key < _LONGEST_LIST:
        items = [*(holder or []), *[None] * (key + 1 - len(holder or []))]
        return [
            _put(item, rest, value, replace=replace) if item is None or n == key else item
            for n, item in enumerate(items)
        ]
    return holder
