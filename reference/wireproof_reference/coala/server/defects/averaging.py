"""Defects in the arithmetic of the aggregate."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from wireproof_protos.coala.models import Model
from wireproof_reference.coala.server.aggregation import Aggregator, Custom, Tensors, Update, WeightedMean
from wireproof_reference.coala.server.core import ServerCore
from wireproof_reference.coala.server.defects.registry import defect
from wireproof_reference.coala.server.state import Run


@defect("unweighted-mean", "FL-AGG-001")
class UnweightedMean(ServerCore):
    """Averages plainly under FedAvg too."""

    def weight(self, data_size: int) -> int:
        return 1


@defect("always-fedavg", "FL-AGG-002")
class AlwaysFedAvg(ServerCore):
    """Misspells the key aggregation_strategy, and so always weighs by size."""

    def weight(self, data_size: int) -> int:
        return data_size


@defect("keeps-old-uploads", "FL-AGG-003")
class KeepsOldUploads(ServerCore):
    """Does not empty its list of uploads between rounds."""

    _updates: tuple[Update, ...] = ()

    def aggregator(self, run: Run) -> Aggregator:
        aggregator = super().aggregator(run)
        if run.round.id < 0:
            self._updates = ()
        for update in self._updates:
            aggregator.add(update)
        return aggregator

    def add_model(self, run: Run, request: Any, model: Model) -> None:
        self._updates += (Update(request.client_id, self.weight(request.content.data_size), model.tensors),)
        super().add_model(run, request, model)


def _pair_by_position(previous: Tensors, updates: Sequence[Update]) -> Tensors:
    mean = WeightedMean()
    for by_name, by_arrival in zip(sorted(updates, key=lambda each: each.client_id), updates, strict=True):
        mean.add(replace(by_name, weight=by_arrival.weight))
    return mean.result()


@defect("weights-in-arrival-order", "FL-AGG-004")
class WeightsInArrivalOrder(ServerCore):
    """Keeps models sorted by client and weights in order of arrival, and then pairs them by position."""

    def aggregator(self, run: Run) -> Aggregator:
        return Custom(_pair_by_position, run.model.tensors)


@defect("skips-buffers", "FL-AGG-005")
class SkipsBuffers(ServerCore):
    """Averages the parameters only, whatever aggregation_content says."""

    def aggregator(self, run: Run) -> Aggregator:
        return WeightedMean(sorted(run.model.buffers))


@defect("zero-size-as-one", "FL-AGG-006")
class ZeroSizeAsOne(ServerCore):
    """Reads a size of 0 as unset, and gives it the weight 1."""

    def weight(self, data_size: int) -> int:
        return super().weight(data_size or 1)


@defect("sizes-in-32-bits", "FL-AGG-008")
class SizesIn32Bits(ServerCore):
    """Keeps a size in a 32-bit integer."""

    def weight(self, data_size: int) -> int:
        return super().weight(data_size % 2**32)


def _unguarded_mean(previous: Tensors, updates: Sequence[Update]) -> Tensors:
    total = np.float64(sum(update.weight for update in updates))
    with np.errstate(invalid="ignore"):
        means = {
            name: sum(each.weight * each.tensors[name].astype(float) for each in updates) / total for name in previous
        }
    return {name: np.asarray(mean) for name, mean in means.items() if previous[name].dtype.kind == "f"}


@defect("divides-by-zero-size", "FL-AGG-007")
class DividesByZeroSize(ServerCore):
    """Divides by the sum of the sizes without looking at it, as EasyFL does."""

    def aggregator(self, run: Run) -> Aggregator:
        return Custom(_unguarded_mean, run.model.tensors)


@defect("wrong-shape-ends-run", "FL-UPL-011")
class WrongShapeEndsRun(ServerCore):
    """Meets an upload's shapes only when it adds the uploads up, as upstream does."""

    def uploaded_model(self, run: Run, data: bytes) -> Model:
        return self.decode(data)

    def aggregator(self, run: Run) -> Aggregator:
        return Custom(_unguarded_mean, run.model.tensors)


@defect("negative-weights", "FL-AGG-009")
class NegativeWeights(ServerCore):
    """Takes any size as a weight, as upstream does."""

    def require_size(self, data_size: int) -> None:
        pass


class _TruncatingMean(WeightedMean):
    def __init__(self, integers: Sequence[str]) -> None:
        super().__init__()
        self._integers = integers

    def result(self) -> Tensors:
        cut = {name: np.trunc(self._sums[name].astype("f4") / np.float32(self._total)) for name in self._integers}
        return {**super().result(), **cut}


def _integer_buffers(model: Model) -> list[str]:
    return [name for name, tensor in model.tensors.items() if tensor.dtype.kind != "f"]


@defect("truncates-integer-buffers", "FL-AGG-011")
class TruncatesIntegerBuffers(ServerCore):
    """Divides the sum of an integer buffer in float32 and cuts off the fraction, as torch does for upstream."""

    def aggregator(self, run: Run) -> Aggregator:
        return _TruncatingMean(_integer_buffers(run.model))


@defect("copies-integer-buffers", "FL-AGG-012")
class CopiesIntegerBuffers(ServerCore):
    """Averages only floating-point tensors, and takes the others from the first upload."""

    def aggregator(self, run: Run) -> Aggregator:
        return WeightedMean(_integer_buffers(run.model))
