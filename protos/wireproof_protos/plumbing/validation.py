"""Turns a pydantic error into one sentence about one key."""

from collections.abc import Iterator, Sequence
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from wireproof_protos.errors import suggestion

Keys = list[str | int]


def key_path(keys: Sequence[str | int]) -> str:
    return "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in keys).removeprefix(".")


def explain(model: type[BaseModel], data: Any, error: ValidationError) -> tuple[Keys, str]:
    """The keys of the most telling fault in `data`, and what is wrong there."""
    # A misspelt key also makes the right one missing; the misspelling is the cause.
    fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
    keys = _keys_in(data, fault["loc"], keep_last=fault["type"] == "missing")
    match fault["type"]:
        case "extra_forbidden":
            return keys, f"unknown key.{suggestion(str(keys[-1]), _known_keys(model, keys[:-1]))}"
        case "missing":
            return keys, "this key is required."
        case "model_type" | "dict_type" | "model_attributes_type":
            return keys, f"expected a mapping of keys to values, found {_brief(fault['input'])}."
        case "value_error":
            return keys, f"{fault['msg'].removeprefix('Value error, ').rstrip('.')}."
        case _:
            wanted = fault["msg"].replace("Input should", "should")
            return keys, f"{wanted[0].lower()}{wanted[1:]}, found {_brief(fault['input'])}."


def _keys_in(data: Any, location: tuple[str | int, ...], *, keep_last: bool) -> Keys:
    """The location without the names that pydantic adds for the members of a union."""
    keys: Keys = []
    for position, key in enumerate(location, 1):
        present = key in data if isinstance(data, dict) else isinstance(data, list) and isinstance(key, int)
        if present:
            keys.append(key)
            data = data[key]
        elif keep_last and position == len(location):
            keys.append(key)
    return keys


def _known_keys(model: type[BaseModel], keys: Keys) -> list[str]:
    models = [model]
    for key in keys:
        fields = [f for m in models for name, f in m.model_fields.items() if (f.alias or name) == key]
        if fields:
            models = [inner for field in fields for inner in _models_in(field.annotation)]
    return [field.alias or name for m in models for name, field in m.model_fields.items()]


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if arguments := get_args(annotation):
        for argument in arguments:
            yield from _models_in(argument)
    elif isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation


def _brief(value: Any) -> str:
    if isinstance(value, dict | list):
        return f"{'a' if value else 'an empty'} {'mapping' if isinstance(value, dict) else 'list'}"
    text = "nothing" if value is None else repr(value)
    return text if len(text) <= 60 else f"{text[:57]}..."
