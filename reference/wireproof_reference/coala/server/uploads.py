"""Checks of what an upload holds."""

import numpy as np

from wireproof_protos.coala.dialects import Dialect
from wireproof_protos.coala.models import Model
from wireproof_protos.coala.performance import read_performance
from wireproof_protos.coala.pickles import Unreadable
from wireproof_reference.coala.unary import Refusal


def require_same_layout(upload: Model, current: Model) -> None:
    found, wanted = upload.layout, current.layout
    for name in wanted | found:
        if found.get(name) != wanted.get(name):
            raise Refusal(
                f"tensor {name!a:.100} is {found.get(name, 'missing')} in the upload, "
                f"but {wanted.get(name, 'absent')} in the model that was sent"
            )


def require_finite_parameters(upload: Model) -> None:
    """One NaN would spoil the model for good. A buffer, such as an attention mask, may hold infinity on purpose."""
    for name, values in upload.tensors.items():
        if name not in upload.buffers and not np.isfinite(values).all():
            raise Refusal(f"parameter {name!a:.100} holds NaN or infinity")


def decode_performance(data: bytes, dialect: Dialect) -> dict[str, float]:
    try:
        return read_performance(data, dialect)
    except Unreadable as error:
        raise Refusal(f"the test result is unreadable: {error}") from None
