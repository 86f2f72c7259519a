"""The inert reader and the writer. `pickle` is used here only to write, as an independent source of bytes."""

import os
import pickle
import sys
from collections import OrderedDict

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from protos.tests.coala_fuzzing import fuzz, target
from wireproof_protos.coala import pickles
from wireproof_protos.coala.dialects import COALA, EASYFL
from wireproof_protos.coala.models import Module, load_model, read_model
from wireproof_protos.coala.performance import read_performance, write_performance
from wireproof_protos.coala.pickles import Built, Global, Span, Unreadable, read_pickle
from wireproof_protos.coala.writer import linear, tensor_node, write_model, write_pickle
from wireproof_protos.errors import InputError

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=50)

DTYPES = st.sampled_from(["f2", "f4", "f8", "i8", "i4", "i2", "i1", "u1", "?"])
TENSORS = arrays.arrays(DTYPES, arrays.array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=3))


def table(letters, values):
    return st.dictionaries(st.text(letters, min_size=1, max_size=2), values, max_size=2)


def modules(children):
    return st.builds(Module, st.just("my.Net"), table("pé", TENSORS), table("bq", TENSORS), children)


MODULES = modules(table("mn", modules(st.just({}))))
PLAIN = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**80), 2**80) | st.floats(allow_nan=False) | st.text() | st.binary(),
    lambda inner: st.lists(inner) | st.lists(inner).map(tuple) | st.dictionaries(st.text(), inner),
    max_leaves=10,
)


def flattened(module, prefix=""):
    own = {prefix + name: values for name, values in {**module.parameters, **module.buffers}.items()}
    for name, child in module.children.items():
        own |= flattened(child, f"{prefix}{name}.")
    return own


def plain(value):
    if isinstance(value, Span):
        return bytes(value.data)
    if isinstance(value, dict):
        return {key: plain(inner) for key, inner in value.items()}
    return type(value)(map(plain, value)) if isinstance(value, list | tuple) else value


def holding(tensor):
    """A model with one buffer, `x`."""
    state = {"_parameters": {}, "_buffers": {"x": tensor}, "_modules": {}}
    return write_pickle(Built(Global("my", "Net"), state=state, new=True))


def view(values, offset, shape, strides):
    tensor = tensor_node(values)
    tensor.arguments = (tensor.arguments[0], offset, shape, strides, *tensor.arguments[4:])
    return holding(tensor)


class Net:
    def __init__(self, **children):
        self._parameters, self._buffers, self._modules = {}, OrderedDict(), children


# Pickle looks a class up by name in order to write it.
@pytest.fixture(autouse=True)
def _importable(monkeypatch):
    monkeypatch.setattr(Net, "__module__", "os")
    monkeypatch.setattr(os, "Net", Net, raising=False)


@seeded
@given(PLAIN, st.sampled_from([3, 4, 5]))
def test_plain_values_read_as_pickle_and_our_writer_wrote_them(value, protocol):
    assert plain(read_pickle(pickle.dumps(value, protocol))) == value
    assert plain(read_pickle(write_pickle(value, protocol))) == value


@seeded
@given(MODULES, st.sampled_from([3, 4]), st.booleans())
def test_every_tensor_comes_back_bit_for_bit(module, protocol, ordered):
    model = read_model(write_model(module, protocol, ordered=ordered))

    def bits(tensors):
        return {name: (values.dtype, values.shape, values.tobytes()) for name, values in tensors.items()}

    assert bits(model.tensors) == bits(flattened(module))
    assert model.buffers == {name for name in model.tensors if name[-1] in "bq"}
    assert not any(values.flags.writeable for values in model.tensors.values())


@seeded
@given(MODULES, st.data())
def test_a_template_changes_in_the_named_tensors_only(module, data):
    model = read_model(write_model(module))
    before = {name: values.tobytes() for name, values in model.tensors.items()}
    changes = {
        n: data.draw(arrays.arrays(v.dtype, v.shape)) for n, v in model.tensors.items() if data.draw(st.booleans())
    }

    rewritten = read_model(model.with_tensors(changes))

    assert len(rewritten.pickle) == len(model.pickle)
    assert {n: v.tobytes() for n, v in rewritten.tensors.items()} == before | {
        n: v.tobytes() for n, v in changes.items()
    }
    assert {n: v.tobytes() for n, v in model.tensors.items()} == before


@seeded
@given(st.integers(-1, 12), st.lists(st.tuples(st.integers(1, 4), st.integers(-1, 5)), max_size=3))
def test_a_view_is_read_exactly_when_it_stays_inside_its_storage(offset, axes):
    shape, strides = tuple(extent for extent, _ in axes), tuple(stride for _, stride in axes)
    places = [offset + sum(map(int.__mul__, index, strides)) for index in np.ndindex(shape)]
    data = view(np.arange(12), offset, shape, strides)

    if min(offset, *strides, 0) < 0 or max(places) >= 12:
        with pytest.raises(Unreadable, match="tensor 'x'"):
            read_model(data)
    else:
        assert read_model(data).tensors["x"].ravel().tolist() == places


def test_bfloat16_reads_as_float32_and_is_rounded_to_nearest_when_written():
    tensor = tensor_node(np.array([0x3F80, 0x4020], "i2"))
    blob = tensor.arguments[0].arguments[0].replace(b"ShortStorage", b"BFloat16Storage")
    tensor.arguments[0].arguments = (blob,)
    model = read_model(holding(tensor))

    assert (model.layout, model.tensors["x"].tolist()) == ({"x": ("BFloat16", (2,))}, [1.0, 2.5])
    assert read_model(model.with_tensors({"x": [1.005, -1.003]})).tensors["x"].tolist() == [1.0078125, -1.0]


def test_a_template_refuses_values_of_another_shape():
    with pytest.raises(ValueError, match="do not fit"):
        read_model(write_model(linear(np.ones((2, 2), "f4")))).with_tensors({"weight": [1, 2]})


class TakesKeywords:
    def __getnewargs_ex__(self):
        return (), {"size": 1}


@pytest.mark.parametrize("protocol", [3, 4, 5])
def test_any_attribute_is_passed_over(protocol):
    module, inner = Net(), []
    inner += [(inner,), (inner, 1, 2, 3)]
    module.extras = [inner[1], frozenset({1}), np.arange(3), bytearray(2), 2**3000, TakesKeywords()]
    module.path = "a\udcff"

    assert read_model(pickle.dumps(module, protocol)).root.attributes == {"path": "a\\udcff"}


def test_a_buffer_or_parameter_with_attributes_is_read_and_written():
    tensor = tensor_node(np.arange(3.0))
    arguments = (tensor.maker, Global("torch", "Tensor"), tensor.arguments, {"_is_buffer": True})
    buffer = Built(Global("torch._tensor", "_rebuild_from_type_v2"), arguments)
    parameter = Built(Global("torch._utils", "_rebuild_parameter_with_state"), (tensor, False, {}, {"tag": 1}))

    for node, frozen in ((buffer, set()), (parameter, {"x"})):
        model = read_model(holding(node))
        assert (model.tensors["x"].tolist(), model.frozen) == ([0, 1, 2], frozen)
        assert read_model(model.with_tensors({"x": [5, 6, 7]})).tensors["x"].tolist() == [5, 6, 7]


class RunsWhenLoaded:
    def __init__(self, function, *arguments):
        self.call = (function, arguments)

    def __reduce__(self):
        return self.call


@pytest.mark.parametrize("protocol", range(6))
def test_a_pickle_that_would_run_a_command_runs_nothing(protocol, tmp_path):
    witness = tmp_path / "it-ran"
    for payload in (
        RunsWhenLoaded(os.system, f"touch {witness}"),
        RunsWhenLoaded(exec, f"open({str(witness)!r}, 'w')"),
    ):
        alone = pickle.dumps(payload, protocol)
        with pytest.raises(Unreadable):
            read_model(alone)
        with pytest.raises(Unreadable):
            read_performance(alone, COALA)
        with pytest.raises(Unreadable):
            read_model(holding(Built(Global("torch._utils", "_rebuild_tensor_v2"), (storage_of(alone), 0, (), ()))))
        if protocol >= 2:
            hiding = Net()
            hiding.note = payload
            assert read_model(pickle.dumps(hiding, protocol)).tensors == {}
    assert not witness.exists()

    pickle.loads(alone)  # The control: our own bytes, which do what this test claims.
    assert witness.exists()


def storage_of(blob):
    return Built(Global("torch.storage", "_load_from_bytes"), (blob,))


def test_naming_a_module_does_not_import_it(tmp_path, monkeypatch):
    (tmp_path / "coala_bait.py").write_text("class Net: pass")
    monkeypatch.syspath_prepend(tmp_path)

    assert read_model(write_model(Module("coala_bait.Net"))).root.kind == "coala_bait.Net"
    assert "coala_bait" not in sys.modules


def chain(length, **keys):
    module = Net()
    for _ in range(length):
        module = Net(**dict.fromkeys(keys, module))
    return pickle.dumps(module)


def long_header():
    tensor = tensor_node(np.ones(1))
    (blob,) = tensor.arguments[0].arguments
    tensor.arguments[0].arguments = (blob.replace(write_pickle("cpu")[2:-1], write_pickle("x" * 5000)[2:-1]),)
    return holding(tensor)


def cycle():
    module = Net()
    module._modules["itself"] = module
    return pickle.dumps(module)


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (cycle, "nested deeper"),
        (lambda: chain(70, a=1), "nested deeper"),
        (lambda: chain(60, a=1, b=1), "parts, shared ones included"),
        (lambda: chain(3, **{"n" * 400: 1}), "name is longer"),
        (lambda: view(np.ones(1), 0, (2000, 2000), (0, 0)), "far more elements"),
        (lambda: view(np.ones(1), 0, (0, *[2**30] * 4), (0,) * 5), "larger than any message"),
        (lambda: view(np.ones(1), 0, (1,) * 17, (0,) * 17), "at most 16 dimensions"),
        (lambda: b"\x80\x04\x8e" + b"\xff" * 8, "ends too early"),
        (lambda: b"\x80\x04\x8d" + b"\xff" * 7 + b"\x7f", "ends too early"),
        (
            lambda: holding(Built(Global("torch._utils", "_rebuild_sparse_tensor"))),
            "found torch._utils._rebuild_sparse",
        ),
        (
            lambda: pickle.dumps(OrderedDict(weight=1)),
            "expected a whole torch.nn.Module, found collections.OrderedDict",
        ),
        (long_header, "tensor 'x': not a whole pickle"),
        (lambda: b"\x80\x04" + write_pickle("n" * 256)[2:-1] + b"\x94h\0\x93.", "limit of 255 characters"),
        (lambda: b"\x80\x03cmy\n" + b"n" * 256 + b"\n.", "limit of 255 characters"),
        (lambda: b"PK\x03\x04", "zip archive"),
        (lambda: b"\x80\x04\x8c\x01\xff.", "bad argument"),
        (lambda: b"", "empty"),
    ],
)
def test_what_is_out_of_bounds_is_unreadable_and_says_why(make, reason):
    with pytest.raises(Unreadable, match=reason):
        read_model(make())


def test_opcodes_are_counted():
    with pytest.raises(Unreadable, match="limit of 100 opcodes"):
        pickles.PickleStream(Span(memoryview(b"N" * 100 + b".")), max_opcodes=100).next_pickle()


def test_keys_and_members_that_would_take_for_ever_to_hash_are_not_hashed():
    doubling = b"N\x94" + b"".join(b"h%c\x86\x94" % level for level in range(200))

    assert len(read_pickle(b"\x80\x04}" + doubling + b"Ns.")) == 1
    assert len(read_pickle(b"\x80\x04\x8f(" + doubling + b"\x90.").elements) == 1


def test_deep_nesting_takes_no_stack():
    with pytest.raises(Unreadable, match="found tuple"):
        read_model(b"\x80\x04N" + b"\x85Q\x85" * 30_000 + b".")


def test_mutated_payloads_are_read_or_unreadable():
    assert fuzz(1500) > 20


@seeded
@given(st.binary(max_size=30))
def test_arbitrary_bytes_are_no_model(data):
    assert not target(b"\x80\x04" + data)


def test_a_test_result_is_read_in_its_own_dialect_only():
    metrics = {"accuracy": 50.0, "loss": 0.25, "recall": 1.0}

    assert read_performance(write_performance(metrics, COALA), COALA) == metrics
    assert read_performance(write_performance(metrics, EASYFL), EASYFL) == {"accuracy": 50.0, "loss": 0.25}
    with pytest.raises(Unreadable, match=r"found easyfl\.pb"):
        read_performance(write_performance(metrics, EASYFL), COALA)


def test_a_bad_model_file_is_named_with_the_remedy(tmp_path):
    with pytest.raises(InputError, match="cannot read it"):
        load_model(tmp_path / "model.pt")
    (tmp_path / "model.pt").write_bytes(b"PK\x03\x04")
    with pytest.raises(InputError, match=r"model\.pt: this is a zip archive.*pickle\.dump"):
        load_model(tmp_path / "model.pt")
