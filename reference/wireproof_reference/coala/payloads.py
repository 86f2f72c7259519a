"""Models as the server and the client receive them."""

from wireproof_protos.coala.models import Model, read_model
from wireproof_protos.coala.pickles import Unreadable
from wireproof_reference.coala.unary import Refusal


def decode_model(data: bytes) -> Model:
    try:
        return read_model(data)
    except Unreadable as error:
        raise Refusal(f"the model is unreadable: {error}") from None
