"""The fuzz target for the payload readers, and a seeded mutator to feed it.

`python -m protos.tests.coala_fuzzing COUNT [SEED]` runs it for longer than the tests do. `target`
takes any bytes, so a coverage-guided fuzzer can drive it as well.
"""

import contextlib
import pickletools
import random
import sys

import numpy as np

from wireproof_protos.coala.dialects import DIALECTS
from wireproof_protos.coala.models import read_model
from wireproof_protos.coala.performance import read_performance, write_performance
from wireproof_protos.coala.pickles import Unreadable
from wireproof_protos.coala.writer import RELU, linear, sequential, write_model

OPCODES = [opcode.code.encode("latin-1") for opcode in pickletools.opcodes]
EDGES = [b"\x00", b"\xff", b"\x00\x00\x00\x00", b"\xff\xff\xff\x7f", b"\xff\xff\xff\xff", b"\x01\x00\x00\x00"]


def target(data):
    """Any bytes are unreadable, or a model that can be overwritten and read again. Returns whether they were one."""
    for dialect in DIALECTS.values():
        with contextlib.suppress(Unreadable):
            read_performance(data, dialect)
    try:
        model = read_model(data)
    except Unreadable:
        return False
    zeros = {name: np.zeros(values.shape) for name, values in model.tensors.items()}
    rewritten = read_model(model.with_tensors(zeros))
    assert rewritten.layout == model.layout
    assert not any(values.any() for values in rewritten.tensors.values())
    return True


def corpus():
    layer = linear(np.ones((2, 3), "f4"), None, {"count": np.array(7)})
    models = [write_model(layer), write_model(sequential(RELU, layer), protocol=4, ordered=True)]
    return models + [write_performance({"accuracy": 50, "loss": 1}, dialect) for dialect in DIALECTS.values()]


def mutants(count, seed):
    chance, seeds = random.Random(seed), corpus()
    for _ in range(count):
        data = bytearray(chance.choice(seeds))
        for _ in range(chance.randint(1, 3)):
            at, source = chance.randrange(len(data) + 1), chance.randrange(len(data) + 1)
            spliced = data[source : source + chance.randrange(40)]
            new = chance.choice([chance.choice(OPCODES), chance.choice(EDGES), chance.randbytes(1), spliced])
            data[at : at + chance.choice([len(new), len(new), 0, chance.randrange(20)])] = new
        yield bytes(data)


def fuzz(count, seed=0):
    """Returns how many mutants were still models."""
    models = 0
    for data in mutants(count, seed):
        try:
            models += target(data)
        except Exception as error:
            error.add_note(f"on the input {data!r}")
            raise
    return models


if __name__ == "__main__":
    print(f"no fault; {fuzz(*map(int, sys.argv[1:]))} mutants were still models")
