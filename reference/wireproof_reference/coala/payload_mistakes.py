"""Ways to misread and miswrite a model, which a server and a client can both fall into."""

from dataclasses import replace

from wireproof_protos.coala.models import ORDERED_DICT, Model, Module, read_model
from wireproof_protos.coala.pickles import Built, Unreadable, read_pickle
from wireproof_protos.coala.writer import tensor_node, write_model, write_pickle
from wireproof_reference.coala.payloads import decode_model
from wireproof_reference.coala.unary import Refusal
from wireproof_reference.panics import panic


def as_state_dict(data: bytes) -> bytes:
    tensors = read_model(data).tensors
    return write_pickle(Built(ORDERED_DICT, items={name: tensor_node(values) for name, values in tensors.items()}))


def in_double_precision(data: bytes) -> bytes:
    return write_model(_widened(read_model(data).root))


def _widened(module: Module) -> Module:
    return replace(
        module,
        parameters={name: None if each is None else each.astype("f8") for name, each in module.parameters.items()},
        children={name: _widened(child) for name, child in module.children.items()},
    )


def decode_or_crash(data: bytes) -> Model:
    try:
        return read_model(data)
    except Unreadable as error:
        panic(error)


def decode_plain_tables(data: bytes) -> Model:
    model = decode_model(data)
    if isinstance(read_pickle(data).state["_parameters"], Built):
        raise Refusal("the model's _parameters is not a dict")
    return model
