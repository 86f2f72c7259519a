"""A user's own data, from an .npz file."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from wireproof_reference.coala.learning.data import Partition, Samples
from wireproof_reference.coala.learning.files import load_partitions, load_test_samples


@dataclass(frozen=True)
class DataSet:
    partitions: Sequence[Partition]
    test: Samples
    """Of all partitions together."""

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls(load_partitions(path, "client"), load_test_samples(path))

    @property
    def input_shape(self) -> tuple[int, ...]:
        return tuple(self.test.x.shape[1:])

    @property
    def classes(self) -> int:
        return 1 + int(max(self.test.y.max(), *(each.train.y.max() for each in self.partitions)))
