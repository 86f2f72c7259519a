"""Reading Kubernetes objects that may be any shape."""

from typing import Any

from wireproof_protos.wellknown import Object


def dig(value: Any, *keys: str) -> Any:
    """The value under nested keys, or None."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def text(value: Any, *keys: str) -> str:
    found = dig(value, *keys)
    return found if isinstance(found, str) else ""


def mapping(value: Any, *keys: str) -> Object:
    found = dig(value, *keys)
    return found if isinstance(found, dict) else {}


def group_and_kind(body: Object) -> tuple[str, str]:
    return text(body, "apiVersion").rpartition("/")[0], text(body, "kind")


def conditions(body: Object) -> list[Object]:
    found = dig(body, "status", "conditions")
    return [item for item in found if isinstance(item, dict)] if isinstance(found, list) else []


def condition_status(body: Object, kind: str) -> str:
    return next((text(item, "status") for item in conditions(body) if item.get("type") == kind), "Unknown")


def merged(base: Any, over: Any) -> Any:
    """Mappings combine, and anything else in `over` replaces. The result can share parts with both."""
    if isinstance(base, dict) and isinstance(over, dict):
        return base | {key: merged(base.get(key), value) for key, value in over.items()}
    return over
