"""What the sections of a scenario file are made of."""

import json
import re
from collections.abc import Sequence
from typing import Annotated, Any, TypeVar, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    field_validator,
)

from wireproof_protos.errors import suggestion
from wireproof_protos.plumbing.documents import Document
from wireproof_protos.plumbing.validation import Keys, explain

MAX_MACHINES = 10_000


def choose(value: Any, choices: Sequence[str]) -> str:
    """Takes a choice in any letter case, and suggests one for a near miss."""
    text = str(value).strip()
    if text.casefold() not in choices:
        hint = suggestion(text, choices).removesuffix("?").replace(" Did you mean", "; you may mean")
        raise ValueError(f"{text[:40]!r} is not one of {', '.join(choices)}{hint}")
    return text.casefold()


def one_of(literal: Any) -> BeforeValidator:
    return BeforeValidator(lambda value: choose(value, get_args(literal)))


def at_most(limit: int) -> AfterValidator:
    def check(value: float) -> float:
        if value > limit:
            raise ValueError(f"{value:,} is more than the limit of {limit:,}")
        return value

    return AfterValidator(check)


def listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _number_or_name(value: Any) -> Any:
    if isinstance(value, bool) or not isinstance(value, int | str):
        raise ValueError("expected a number or a name")
    return value


MachineCount = Annotated[int, Field(ge=1), at_most(MAX_MACHINES)]
Cores = Annotated[int, Field(ge=1), at_most(4096)]
Targets = Annotated[list[Annotated[int | str, BeforeValidator(_number_or_name)]], BeforeValidator(listed)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)

    @field_validator("*", mode="wrap")
    @classmethod
    def _quotes_change_nothing(cls, value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
        """Templates and spreadsheets put numbers in quotes. Pydantic's lax mode would also take `true` for 1."""
        try:
            return validate(value)
        except ValidationError as error:
            if error.errors()[0]["type"] not in ("int_type", "float_type", "bool_type"):
                raise
            return validate(_unquoted(value))


def _unquoted(value: Any) -> Any:
    if isinstance(value, list):
        return [_unquoted(each) for each in value]
    if isinstance(value, str) and re.fullmatch(
        r"true|false|-?(0|[1-9]\d{0,20})(\.\d+)?", text := value.strip(), re.ASCII
    ):
        return json.loads(text)
    return value


Model = TypeVar("Model", bound=Section)


def parse(document: Document, keys: Keys, model: type[Model], data: Any, *, inside: int = 0) -> Model:
    """The part of the document that stands at `keys`, where it lacks the `inside` outermost keys of `data`."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        within, problem = explain(model, data, error)
        raise document.error([*keys, *within[inside:]], problem) from None
