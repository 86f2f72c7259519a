"""Which clients a round asks, by what the server has seen of them."""

import random
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from wireproof_simulator.scenario.policies import Policy


@dataclass(eq=False)
class Candidate:
    """A client, as a selection policy sees it."""

    number: int
    name: str
    samples: int
    available: bool = True
    """It would answer a call now."""
    busy: bool = False
    """It has an operation for which it has not uploaded yet, and which has not timed out."""
    selected: int = 0
    counted: int = 0
    last_seconds: float | None = None
    """From its latest operation to its upload, also if that came too late."""
    last_loss: float | None = None
    asked_at: float | None = field(default=None, repr=False)

    def __repr__(self) -> str:
        return self.name


Select = Callable[[int, list[Candidate], int], Iterable[Candidate]]


def first_ones(round_number: int, clients: list[Candidate], count: int) -> list[Candidate]:
    return clients[:count]


def available(round_number: int, clients: list[Candidate], count: int) -> list[Candidate]:
    return [client for client in clients if client.available and not client.busy][:count]


SELECTION = Policy[Select | None]("coala.selection", {"random": None, "available": available}, "round, clients, count")


class Selector:
    def __init__(self, name: str, select: Select, candidates: Sequence[Candidate], seed: int) -> None:
        self.candidates = candidates
        self._name = name
        self._select = select
        self._dice = random.Random(f"selection {seed}")

    def choose(self, round_number: int, count: int, among: Callable[[Candidate], bool]) -> list[Candidate]:
        """The policy gets them in a random order, so that it needs no chance of its own."""
        offered = self._dice.sample(self.candidates, len(self.candidates))
        offered = list(filter(among, offered))
        returned: Any = SELECTION.call(self._name, self._select, round_number, list(offered), count)
        if not isinstance(returned, Iterable) or isinstance(returned, str):
            raise SELECTION.blame(self._name, f"returned {type(returned).__name__}. Return a list of some of `clients`")
        chosen: list[Any] = SELECTION.call(self._name, list, returned)
        known = set(offered)
        for each in chosen:
            if not isinstance(each, Candidate) or each not in known:
                raise SELECTION.blame(self._name, f"returned {each!r:.60}, which is none of `clients`")
        if len(set(chosen)) < len(chosen):
            raise SELECTION.blame(self._name, "returned a client twice")
        return chosen
