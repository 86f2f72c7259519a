"""Pickles unusual modules with the real torch, and says what torch finds in the pickles of a folder.

python modules.py write|read FOLDER
"""

import collections
import enum
import json
import pickle
import sys
from pathlib import Path

import numpy as np
import torch
from torch import nn


class Mode(enum.Enum):
    FAST = 1


class Tagged(torch.Tensor):
    pass


class TakesKeywords:
    def __new__(cls, *, size=0):
        return super().__new__(cls)

    def __getnewargs_ex__(self):
        return (), {"size": 1}


class Net(nn.Module):
    def __init__(self, **attributes):
        super().__init__()
        self.layer = nn.Linear(4, 2)
        for name, value in attributes.items():
            setattr(self, name, value)


class Slotted(Net):
    __slots__ = ("size",)


def noted(tensor):
    tensor.note = "no weight decay"
    return tensor


def modules():
    loop = []
    loop += [(loop,), (loop, 1, 2, 3)]
    return {
        "buffers": Net(kept=nn.Buffer(torch.rand(3)), dropped=nn.Buffer(torch.rand(3), persistent=False)),
        "noted": Net(a=noted(nn.Parameter(torch.rand(3))), b=noted(nn.Parameter(torch.rand(3), requires_grad=False))),
        "subclass": Net(
            a=nn.Parameter(torch.rand(3).as_subclass(Tagged)),
            b=nn.Parameter(torch.rand(3).as_subclass(Tagged), requires_grad=False),
            c=nn.Buffer(torch.rand(3).as_subclass(Tagged)),
        ),
        "numpy": Net(mean=np.arange(3.0), table=np.ones((2, 2), order="F"), source=np.random.default_rng(0)),
        "python": Net(
            names=frozenset({"a", 1}),
            others=[bytearray(2), 2**3000, Mode.FAST, TakesKeywords(), collections.deque([1]), loop[1], "\udcff"],
        ),
        "slots": Slotted(size=1),
        "recurrent": nn.LSTM(2, 2),
        "attention": nn.TransformerEncoderLayer(4, 2, 8),
        "channels-last": nn.Sequential(nn.Conv2d(2, 2, 2), nn.BatchNorm2d(2)).to(memory_format=torch.channels_last),
    }


def contents(module):
    return {
        "tensors": {name: tensor.tolist() for name, tensor in module.state_dict().items()},
        "frozen": sorted(name for name, parameter in module.named_parameters() if not parameter.requires_grad),
    }


if __name__ == "__main__":
    action, folder = sys.argv[1], Path(sys.argv[2])
    if action == "write":
        for name, module in modules().items():
            for protocol in (3, 4, 5):
                (folder / f"{name}-{protocol}.pkl").write_bytes(pickle.dumps(module, protocol))
    print(json.dumps({file.name: contents(pickle.loads(file.read_bytes())) for file in folder.glob("*.pkl")}))
