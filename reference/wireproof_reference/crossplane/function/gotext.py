"""Values as Go prints and reads them, since Compositions are written with Go's format verbs and durations."""

import json
import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from wireproof_reference.crossplane.function.errors import ComposeError

_VERB = re.compile(r"%([-+0 ]*)(\d{0,3})(?:\.(\d{1,3}))?(?:\[(\d{1,3})\])?(.?)", re.DOTALL)
_NANOSECONDS = {
    "ns": 1,
    "us": 10**3,
    "\u00b5s": 10**3,
    "\u03bcs": 10**3,
    "ms": 10**6,
    "s": 10**9,
    "m": 60 * 10**9,
    "h": 3600 * 10**9,
}
_DURATION_PART = re.compile(rf"([0-9]+(?:\.[0-9]*)?|\.[0-9]+)({'|'.join(_NANOSECONDS)})")


def nanoseconds(duration: str) -> int:
    """Of a duration such as 1m30s."""
    unsigned = duration.removeprefix("+")
    if unsigned != "0" and not re.fullmatch(f"(?:{_DURATION_PART.pattern})+", unsigned):
        raise ComposeError(f"{duration!r} is not a duration such as 1m30s")
    total = sum(int(Decimal(amount) * _NANOSECONDS[unit]) for amount, unit in _DURATION_PART.findall(unsigned))
    if total >= 2**63:
        raise ComposeError(f"the duration {duration!r} is too long")
    return total


def as_text(value: Any) -> str:
    """Go's %v, except that a number never has an exponent."""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float):
        return format(Decimal(repr(value)), "f").removesuffix(".0")
    if isinstance(value, list):
        return f"[{' '.join(map(as_text, value))}]"
    if isinstance(value, dict):
        return f"map[{' '.join(f'{key}:{as_text(value[key])}' for key in sorted(value))}]"
    return "<nil>" if value is None else str(value)


def as_json(value: Any) -> str:
    encoded = json.dumps(value, ensure_ascii=False, separators=(",", ":"), sort_keys=True)
    return re.sub("[<>&\u2028\u2029]", lambda match: f"\\u{ord(match[0]):04x}", encoded)


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def sprintf(template: str, values: Sequence[Any]) -> str:
    """Where Go would print a %!verb marker into the resource, this is an error."""
    position = 0

    def fill(match: re.Match[str]) -> str:
        nonlocal position
        flags, width, precision, index, verb = match.groups()
        if verb == "%":
            return "%"
        position = int(index) if index else position + 1
        if not 1 <= position <= len(values):
            raise ComposeError(f"the format {template!r} needs more than {len(values)} values")
        value, spec = values[position - 1], f"%{flags}{width}{f'.{precision}' if precision else ''}"
        if verb in ("s", "v") or (verb == "t" and isinstance(value, bool)):
            return f"{spec}s" % as_text(value)
        if verb == "q":
            return f"{spec}s" % json.dumps(as_text(value), ensure_ascii=False)
        if verb == "x" and isinstance(value, str):
            return value.encode().hex()
        if is_number(value) and (verb in tuple("feEgG") or (verb in tuple("dxXo") and isinstance(value, int))):
            return f"{spec}{verb}" % value  # type: ignore[no-any-return]
        raise ComposeError(f"the verb %{verb} of {template!r} does not fit its value")

    return _VERB.sub(fill, template)
