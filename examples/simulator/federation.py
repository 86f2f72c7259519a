"""A client selection and a strategy for federated learning.

wireproof sweep federated --vary coala.selection=random,$PWD/examples/simulator/federation.py:fastest_first
wireproof sweep federated --vary coala.strategy=fedavg,$PWD/examples/simulator/federation.py:ServerMomentum
"""

from collections.abc import Sequence

import numpy as np

from wireproof_protos.coala.tensors import Array
from wireproof_reference.coala.server.aggregation import Tensors, Update
from wireproof_simulator.worlds.coala.selection import Candidate


def fastest_first(round_number: int, clients: list[Candidate], count: int) -> list[Candidate]:
    """Tries every client once, and from then on prefers those that answered soonest."""
    ready = [client for client in clients if client.available and not client.busy]
    return sorted(ready, key=lambda client: (client.selected > 0, client.last_seconds or float("inf")))[:count]


class ServerMomentum:
    """FedAvgM: the model goes on in the direction of its earlier steps."""

    def __init__(self, momentum: float = 0.5) -> None:
        self.momentum = momentum
        self.velocity: dict[str, Array] = {}

    def aggregate(self, previous: Tensors, updates: Sequence[Update]) -> Tensors:
        weights = [update.weight for update in updates]
        for name, values in previous.items():
            step = np.average([update.tensors[name] for update in updates], 0, weights) - values
            self.velocity[name] = self.momentum * self.velocity.get(name, np.zeros_like(step)) + step
        return {name: values + self.velocity[name] for name, values in previous.items()}
