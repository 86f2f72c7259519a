"""A scenario's choices of selection, strategy and aggregation, loaded for one run."""

from dataclasses import dataclass
from typing import Self

from wireproof_simulator.scenario.setup import Setup
from wireproof_simulator.worlds.coala.aggregation import AGGREGATION, OwnAggregation
from wireproof_simulator.worlds.coala.section import Coala
from wireproof_simulator.worlds.coala.selection import SELECTION, Select
from wireproof_simulator.worlds.coala.strategies import ADAPTIVE, BUFFERED, PROXIMAL, STRATEGY, AdamServer, proximal_of


@dataclass(frozen=True)
class Policies:
    select: Select | None
    """None for the server's own draw."""
    own: OwnAggregation | None
    """What takes the place of the server's mean."""
    adam: AdamServer | None
    proximal: float
    max_staleness: int | None
    """None unless rounds are buffered."""

    @classmethod
    def of(cls, coala: Coala, setup: Setup) -> Self:
        name, strategy = coala.strategy, STRATEGY.load(coala.strategy, setup)
        adam = AdamServer(coala.fedadam) if name == ADAPTIVE else None
        own = None
        if function := adam or (strategy and strategy.aggregate):
            own = OwnAggregation(STRATEGY, name, function)
        elif function := AGGREGATION.load(coala.aggregation, setup):
            own = OwnAggregation(AGGREGATION, coala.aggregation, function)
        return cls(
            SELECTION.load(coala.selection, setup),
            own,
            adam,
            coala.fedprox.mu if name == PROXIMAL else proximal_of(name, strategy),
            coala.fedbuff.max_staleness if name == BUFFERED else None,
        )
