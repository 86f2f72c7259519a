"""The rule for the JSON text in metrics."""

import json

from wireproof_reference.coala.unary import Refusal


def require_json_object(text: str, field: str) -> None:
    try:
        valid = isinstance(json.loads(text), dict)
    except (ValueError, RecursionError):
        valid = False
    if not valid:
        raise Refusal(f"{field} must be a JSON object, but is {text!a:.80}")


def check_extra(extra: str) -> None:
    if extra:
        require_json_object(extra, "a metric's extra")
