"""The `coala` section of a scenario."""

import math
from itertools import pairwise
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from wireproof_protos.plumbing.quantities import MAX_SECONDS
from wireproof_simulator.scenario.context import Context
from wireproof_simulator.sections import Cores, Section, at_most, listed, one_of
from wireproof_simulator.units import Factor, Fraction, Period, Size
from wireproof_simulator.worlds.coala.aggregation import AGGREGATION
from wireproof_simulator.worlds.coala.data_set import DataSet
from wireproof_simulator.worlds.coala.devices import read_devices
from wireproof_simulator.worlds.coala.selection import SELECTION
from wireproof_simulator.worlds.coala.strategies import BUFFERED, PLAIN, PROXIMAL, STRATEGY, FedAdam, FedBuff, FedProx

SERVER, TRACKER = SERVICES = ("fl-server", "fl-tracker")
MAX_CLIENTS = 100_000
MAX_ROUNDS = 10_000
MAX_TIMEOUTS = 100_000
"""A round without an upload does not count towards `rounds`, so only time bounds their number."""
MAX_VALUES = 2**28
"""Of generated data, and of the models in one round's uploads."""
TEST_SAMPLES = 1000
SETTLING_ROUNDS = 3
"""The round under way when the last fault heals, one that its busy clients refuse, and one that counts."""

Optimizer = Literal["sgd", "adam"]


class Data(Section):
    file: str | None = None
    samples: Annotated[int, Field(ge=1), at_most(1_000_000)] = 64
    inputs: Annotated[int, Field(ge=1), at_most(100_000)] = 32
    classes: Annotated[int, Field(ge=2), at_most(1000)] = 10
    size_skew: float = Field(default=0.15, ge=0, le=3)
    alpha: float | None = Field(default=None, ge=0.001, le=1e6)


class Training(Section):
    hidden: Annotated[list[Annotated[int, Field(ge=1, le=10_000)]], BeforeValidator(listed), Field(max_length=8)] = []
    epochs: int = Field(default=1, ge=1, le=1000)
    batch_size: int = Field(default=32, ge=1, le=1_000_000)
    optimizer: Annotated[Optimizer, one_of(Optimizer)] = "sgd"
    learning_rate: float = Field(default=0.2, gt=0, le=1000)
    momentum: float = Field(default=0.0, ge=0, lt=1)

    def layers(self, inputs: int, classes: int) -> list[tuple[int, int]]:
        """The inputs and outputs of each."""
        return list(pairwise([inputs, *self.hidden, classes]))


class Stragglers(Section):
    share: Fraction = 0.0
    slowdown: Factor = 3.0


class LateUploads(Section):
    share: Fraction = 0.0
    by: Period | None = None
    """By default, the round's timeout."""


def _share_alone(value: Any) -> Any:
    return value if isinstance(value, dict) else {"share": value}


def _endless(value: Any) -> Any:
    return None if str(value).strip().casefold() == "endless" else value


class Coala(Section):
    clients: Annotated[int, Field(ge=1), at_most(MAX_CLIENTS)] = 10
    clients_per_round: int = Field(default=10, ge=1)
    rounds: Annotated[Annotated[int, Field(ge=1), at_most(MAX_ROUNDS)] | None, BeforeValidator(_endless)] = 10
    """None for as many as begin within `duration`."""
    round_timeout: Annotated[Period, Field(ge=1)] = 60.0
    cores_per_client: Cores = 1
    local_work: Period = 10.0
    model_size: Size | None = None
    stragglers: Annotated[Stragglers, BeforeValidator(_share_alone)] = Stragglers()
    dropouts: Fraction = 0.0
    late_uploads: Annotated[LateUploads, BeforeValidator(_share_alone)] = LateUploads()
    duplicate_uploads: Fraction = 0.0
    aggregation: str = "fedavg"
    selection: str = "random"
    quorum: int | None = Field(default=None, ge=1)
    strategy: str = PLAIN
    fedprox: FedProx = FedProx()
    fedadam: FedAdam = FedAdam()
    fedbuff: FedBuff = FedBuff()
    devices: str | None = None
    target_accuracy: Fraction | None = None
    data: Data = Data()
    training: Training = Training()


def resolve(coala: Coala, context: Context) -> Coala:
    coala = _with_devices(coala, coala.devices, context) if coala.devices else coala
    context.check_cores(["coala", "cores_per_client"], coala.cores_per_client)
    if "clients_per_round" in coala.model_fields_set and coala.clients_per_round > coala.clients:
        raise context.error(["coala", "clients_per_round"], f"there are only {coala.clients:,} clients.")
    if context.scenario.duration / coala.round_timeout > MAX_TIMEOUTS:
        raise context.error(
            ["coala", "round_timeout"], f"`duration` is more than the limit of {MAX_TIMEOUTS:,} of these."
        )
    if not coala.rounds and context.scenario.duration / coala.local_work > MAX_TIMEOUTS:
        raise context.error(["coala", "rounds"], f"that makes more than the limit of {MAX_TIMEOUTS:,} rounds.")
    if "settle" not in context.scenario.model_fields_set:
        needed = min(SETTLING_ROUNDS * coala.round_timeout, MAX_SECONDS)
        context.update("settle", max(context.scenario.settle, needed))
    per_round = min(coala.clients_per_round, coala.clients)
    inputs, classes = _read_data(coala, coala.data.file, context) if coala.data.file else _generated(coala, context)
    parameters = sum((fan_in + 1) * fan_out for fan_in, fan_out in coala.training.layers(inputs, classes))
    if parameters * max(per_round, 4) > MAX_VALUES:
        problem = f"a round's models, of {parameters:,} parameters each, pass the limit of {MAX_VALUES:,} values."
        raise context.error(["coala", "training"], f"{problem} Train a smaller one, and set model_size.")
    return _with_policies(coala.model_copy(update={"clients_per_round": per_round}), context)


def _with_policies(coala: Coala, context: Context) -> Coala:
    aggregation = AGGREGATION.resolve(coala.aggregation, context)
    strategy, selection = STRATEGY.resolve(coala.strategy, context), SELECTION.resolve(coala.selection, context)
    if strategy not in (PLAIN, PROXIMAL) and aggregation not in ("fedavg", "equal"):
        problem = "this strategy combines the uploads itself. Leave `aggregation` out, or write fedavg or equal."
        raise context.error(["coala", "strategy"], problem)
    if coala.quorum and coala.quorum > coala.clients_per_round:
        problem = f"a round asks only {coala.clients_per_round:,} clients. Lower it, or raise clients_per_round."
        raise context.error(["coala", "quorum"], problem)
    quorum = coala.quorum or (-(-coala.clients_per_round // 2) if strategy == BUFFERED else None)
    names = {"aggregation": aggregation, "strategy": strategy, "selection": selection}
    return coala.model_copy(update=names | {"quorum": quorum})


def _with_devices(coala: Coala, name: str, context: Context) -> Coala:
    devices = context.loaded[name] = read_devices(context.file(["coala", "devices"], name))
    if "clients" not in coala.model_fields_set:
        if len(devices) > MAX_CLIENTS:
            raise context.error(["coala", "devices"], f"it lists more than the limit of {MAX_CLIENTS:,} clients.")
        return coala.model_copy(update={"clients": len(devices)})
    if coala.clients != len(devices):
        use = "in turn" if coala.clients > len(devices) else "from the first on"
        context.notes.append(f"{name}: the {coala.clients:,} clients take its {len(devices):,} devices {use}.")
    return coala


def _generated(coala: Coala, context: Context) -> tuple[int, int]:
    data = coala.data
    if (coala.clients * data.samples + TEST_SAMPLES) * data.inputs > MAX_VALUES:
        raise context.error(["coala", "data"], f"clients x samples x inputs passes the limit of {MAX_VALUES:,} values.")
    return data.inputs, data.classes


def _read_data(coala: Coala, name: str, context: Context) -> tuple[int, int]:
    context.refuse("coala.data", coala.data, ("samples", "inputs", "classes", "size_skew"), "the file")
    given = context.loaded[name] = DataSet.read(context.file(["coala", "data", "file"], name))
    first, *others = given.partitions
    if others and len(given.partitions) != coala.clients:
        raise context.error(["coala", "clients"], f"{name} has {len(given.partitions):,} partitions. Write that here.")
    if others and coala.data.alpha:
        raise context.error(["coala", "data", "alpha"], f"{name} is partitioned already. Leave this out.")
    if not others and len(first.train) < coala.clients:
        raise context.error(["coala", "clients"], f"{name} has only {len(first.train):,} samples to deal out.")
    return math.prod(given.input_shape), given.classes
