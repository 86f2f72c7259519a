"""The flags that describe data, which the server and the client share."""

import math
from pathlib import Path
from typing import Annotated

from typer import Option

from wireproof_protos.errors import InputError

MAX_VALUES = 2**28

DataFlag = Annotated[
    Path | None,
    Option(metavar="FILE", help="An .npz file with x_train, y_train, x_test and y_test, or NAME/x_train..."),
]
InputShapeFlag = Annotated[str, Option(metavar="N,N...", help="The shape of a generated sample.")]
ClassesFlag = Annotated[int, Option(metavar="N", min=2, max=10_000, help="How many classes are generated.")]
SeedFlag = Annotated[int, Option(metavar="N", min=0, help="For the data. Give a federation's processes the same.")]


def positive_numbers(text: str, separator: str) -> tuple[int, ...] | None:
    try:
        numbers = tuple(int(part) for part in text.split(separator))
    except ValueError:
        return None
    return numbers if min(numbers) > 0 else None


def parse_input_shape(text: str, rows: int) -> tuple[int, ...]:
    """`rows` is how many arrays of that shape will be generated."""
    shape = positive_numbers(text.lower().replace("x", ","), ",")
    if shape is None or len(shape) > 8:
        raise InputError(f"--input-shape: {text!r} is not a shape. Write positive numbers, such as 4 or 1,28,28.")
    if math.prod(shape) * rows > MAX_VALUES:
        raise InputError(f"--input-shape: {rows:,} samples of shape {text} are more than {MAX_VALUES:,} values.")
    return shape
