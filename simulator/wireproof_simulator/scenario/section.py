"""What the sections of a scenario file are made of."""

from collections.abc import Sequence
from typing import Annotated, Any, get_args

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from wireproof_protos.errors import suggestion

MAX_MACHINES = 10_000
MAX_SHARDS = 2_000_000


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
