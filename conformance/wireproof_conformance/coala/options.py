"""The options that the COALA suites share."""

import math
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Self

from wireproof_conformance.engine import CheckOptions, Use, option
from wireproof_protos.errors import InputError

PEERS, MODEL = "Peers", "Model"

SHAPE_OPTION = "--input-shape and --classes, or --model"
MOST_WEIGHTS = 10_000_000


class DialectName(StrEnum):
    COALA = "coala"
    EASYFL = "easyfl"


@dataclass(frozen=True, kw_only=True)
class CoalaOptions(CheckOptions):
    dialect: Annotated[
        DialectName | None, option("--dialect", None, "Insist on this dialect. By default it is detected.", PEERS)
    ] = None

    def validate_callback(self, flag: str, address: str | None, placeholder: str) -> None:
        """For an address at which the suite listens, and which the target is told at its start."""
        filled_in = placeholder in self.launch_text
        if filled_in and address is None:
            raise InputError(f"--exec holds {placeholder}. Add {flag} 127.0.0.1:0, or another address to listen on.")
        if address is not None and address.endswith(":0") and not (filled_in or self.reference):
            raise InputError(f"{flag}: the target cannot guess port 0. Give its port, or put {placeholder} in --exec.")


@dataclass(frozen=True, kw_only=True)
class ModelOptions(CoalaOptions):
    model: Annotated[
        Path | None,
        option(
            "--model",
            "FILE",
            "Your own torch module, from pickle.dump, in place of a Linear. "
            "wireproof overwrites its tensors and never unpickles it.",
            MODEL,
        ),
    ] = None
    input_shape: Annotated[
        str | None,
        option("--input-shape", "DIMS", "The shape of one sample, such as 4 or 1,28,28.", MODEL, use=Use.DATA),
    ] = None
    classes: Annotated[int | None, option("--classes", "N", "How many classes the target's data has.", MODEL)] = None

    @property
    def describes_data(self) -> bool:
        return self.model is not None or self.input_shape is not None

    @property
    def shape(self) -> tuple[int, ...]:
        words = ("4" if self.input_shape is None else self.input_shape).lower().replace("x", ",").split(",")
        shape = tuple(map(whole_number, words))
        if not all(size > 0 for size in shape):
            raise InputError(f"--input-shape {self.input_shape} is not a shape. Write positive sizes, as in 1,28,28.")
        return shape

    @property
    def data_flags(self) -> list[str]:
        """What makes a reference's own data fit."""
        return ["--input-shape", ",".join(map(str, self.shape)), "--classes", str(self.classes or 2)]

    def for_reference(self) -> Self:
        """Ours answers within milliseconds, so a defect that is a silence need not cost a minute."""
        data = {} if self.describes_data else {"input_shape": "4", "classes": 2}
        return replace(self, hazards=True, timeout=self.timeout or 5.0, **data)  # type: ignore[arg-type]

    def validate(self) -> None:
        super().validate()
        if self.model and (self.input_shape is not None or self.classes is not None):
            raise InputError("--model already has a shape. Leave out --input-shape and --classes.")
        if (self.input_shape is None) != (self.classes is None):
            raise InputError("--input-shape and --classes go together. Give both.")
        if self.classes is not None and self.classes < 2:
            raise InputError(f"--classes must be at least 2, not {self.classes}.")
        if math.prod(self.shape) * (self.classes or 2) > MOST_WEIGHTS:
            raise InputError(f"--input-shape and --classes make more than {MOST_WEIGHTS:,} weights. Use --model.")


def whole_number(word: str) -> int:
    """-1 if it is none."""
    word = word.strip()
    return int(word) if word.isascii() and word.isdigit() and len(word) < 19 else -1
