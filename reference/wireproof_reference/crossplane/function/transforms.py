"""The transforms that a patch applies to its value."""

import base64
import hashlib
import json
import math
import re
import zlib
from typing import Any

from wireproof_reference.crossplane.function import spec
from wireproof_reference.crossplane.function.errors import ComposeError
from wireproof_reference.crossplane.function.gotext import as_json, as_text, is_number, sprintf
from wireproof_reference.crossplane.function.spec import needed

_QUANTITY = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)([KMGTPE]i|[numkMGTPE]?)")
_SCALES: dict[str, float] = {"n": 1e-9, "u": 1e-6, "m": 1e-3, "": 1}
_SCALES |= {unit: 1000**power for power, unit in enumerate("kMGTPE", 1)}
_SCALES |= {f"{unit}i": 1024**power for power, unit in enumerate("KMGTPE", 1)}
_TRUTHS = dict.fromkeys(("1", "t", "T", "true", "True", "TRUE"), True)
_TRUTHS |= dict.fromkeys(("0", "f", "F", "false", "False", "FALSE"), False)


def transform(step: spec.Transform, value: Any) -> Any:
    settings = needed(getattr(step, step.type), step.type)
    apply = {"map": _map, "match": _match, "math": _math, "string": _string, "convert": _convert}[step.type]
    try:
        result = apply(settings, value)  # type: ignore[operator]
        json.dumps(result, allow_nan=False)
    except (ValueError, OverflowError, re.error) as error:
        raise ComposeError(f"the {step.type} transform failed: {error}") from None
    return result


def _map(pairs: dict[str, Any], value: Any) -> Any:
    if not isinstance(value, str) or value not in pairs:
        raise ComposeError(f"the map has no key {as_json(value)}")
    return pairs[value]


def _match(match: spec.Match, value: Any) -> Any:
    for pattern in match.patterns:
        if not isinstance(value, str):
            raise ComposeError(f"only a string can be matched, not {as_json(value)}")
        wanted = needed(getattr(pattern, pattern.type), pattern.type)
        if (value == wanted) if pattern.type == "literal" else re.search(wanted, value):
            return pattern.result
    return value if match.fallback_to == "Input" else match.fallback_value


def _math(operation: spec.Math, value: Any) -> Any:
    if not is_number(value):
        raise ComposeError(f"math needs a number, not {as_json(value)}")
    match operation.type:
        case "Multiply":
            return _number(float(value) * needed(operation.multiply, "multiply"))
        case "ClampMin":
            return max(value, needed(operation.clamp_min, "clampMin"))
        case "ClampMax":
            return min(value, needed(operation.clamp_max, "clampMax"))


def _string(operation: spec.String, value: Any) -> str:
    text = as_text(value)
    match operation.type:
        case "Format":
            return sprintf(needed(operation.fmt, "fmt"), [value])
        case "Convert":
            return _convert_string(needed(operation.convert, "convert"), value)
        case "TrimPrefix":
            return text.removeprefix(needed(operation.trim, "trim"))
        case "TrimSuffix":
            return text.removesuffix(needed(operation.trim, "trim"))
        case "Replace":
            replace: spec.Replace = needed(operation.replace, "replace")
            return text.replace(replace.search, replace.replace)
        case "Join":
            if not isinstance(value, list):
                raise ComposeError(f"only a list can be joined, not {as_json(value)}")
            join: spec.Join = needed(operation.join, "join")
            return join.separator.join(map(as_text, value))
        case "Regexp":
            regexp: spec.Regexp = needed(operation.regexp, "regexp")
            found = re.search(regexp.match, text)
            if not found or regexp.group > found.re.groups:
                raise ComposeError(f"{regexp.match!r} has no match for group {regexp.group} in {text!r}")
            return found[regexp.group] or ""


def _convert_string(conversion: str, value: Any) -> str:
    text = as_text(value)
    hashed = (value if isinstance(value, str) else as_json(value)).encode()
    match conversion:
        case "ToUpper":
            return text.upper()
        case "ToLower":
            return text.lower()
        case "ToJson":
            return as_json(value)
        case "ToBase64":
            return base64.b64encode(text.encode()).decode()
        case "FromBase64":
            return base64.b64decode(text, validate=True).decode()
        case "ToAdler32":
            return str(zlib.adler32(hashed))
        case _:
            return hashlib.new(conversion.removeprefix("To").lower(), hashed).hexdigest()


def _convert(conversion: spec.Convert, value: Any) -> Any:
    wanted = conversion.to_type
    if wanted in ("object", "array"):
        parsed = json.loads(value) if isinstance(value, str) and conversion.format == "json" else value
        if isinstance(parsed, dict if wanted == "object" else list):
            return parsed
    elif isinstance(value, str):
        return _parse_scalar(value, conversion)
    elif isinstance(value, int | float):
        return {"string": as_text(value), "bool": value == 1, "float64": _number(float(value))}.get(wanted, int(value))
    raise ComposeError(f"{as_json(value)} cannot be converted to {wanted}")


def _parse_scalar(value: str, conversion: spec.Convert) -> Any:
    quantity = _QUANTITY.fullmatch(value)
    match conversion.to_type:
        case "string":
            return value
        case "bool" if value in _TRUTHS:
            return _TRUTHS[value]
        case "int" | "int64" if re.fullmatch(r"[-+]?[0-9]{1,19}", value):
            return int(value)
        case "float64" if quantity and (conversion.format == "quantity" or not quantity[2]):
            return _number(float(quantity[1]) * _SCALES[quantity[2]])
    raise ComposeError(f"{value!r} cannot be converted to {conversion.to_type}")


def _number(value: float) -> float:
    return int(value) if math.isfinite(value) and value.is_integer() else value
