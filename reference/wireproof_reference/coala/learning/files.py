"""The user's own data, from an .npz file.

It holds the arrays x_train, y_train, x_test and y_test: once, or for each partition as NAME/x_train and so on.
"""

import zipfile
import zlib
from pathlib import Path

import numpy as np

from wireproof_protos.coala.tensors import Array
from wireproof_protos.errors import InputError, suggestion
from wireproof_reference.coala.learning.data import Partition, Samples

_KEYS = ("x_train", "y_train", "x_test", "y_test")
_MAX_LABEL = 2**31


def load_partitions(path: Path, default_name: str) -> list[Partition]:
    """In the order of their names, as upstream numbers them."""
    arrays = _read(path)
    partitions = [
        Partition(
            prefix[:-1] or default_name, _samples(path, arrays, prefix, "train"), _samples(path, arrays, prefix, "test")
        )
        for prefix in _prefixes(arrays)
    ]
    _require_one_shape(path, [samples for each in partitions for samples in (each.train, each.test)])
    return partitions


def load_test_samples(path: Path) -> Samples:
    """Those of all partitions together. The file needs no training samples."""
    arrays = _read(path)
    parts = [_samples(path, arrays, prefix, "test") for prefix in _prefixes(arrays)]
    _require_one_shape(path, parts)
    return Samples(np.concatenate([part.x for part in parts]), np.concatenate([part.y for part in parts]))


def _read(path: Path) -> dict[str, Array]:
    try:
        with path.open("rb") as file:
            if not zipfile.is_zipfile(file):
                raise InputError(f"{path}: not an .npz file. Write one with numpy.savez(file, x_train=..., ...).")
            file.seek(0)
            with np.load(file, allow_pickle=False) as archive:
                arrays = {key: np.asarray(archive[key]) for key in archive.files}
    except OSError as error:
        raise InputError(f"{path}: cannot read it: {error.strerror or error}. Check the path.") from None
    except (ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path}: cannot read its arrays: {error}. Save plain numeric arrays.") from None
    return arrays


def _prefixes(arrays: dict[str, Array]) -> list[str]:
    split = [key.rpartition("/") for key in arrays]
    names = sorted({name for name, _, last in split if last in _KEYS}) or [""]
    return [f"{name}/" if name else "" for name in names]


def _samples(path: Path, arrays: dict[str, Array], prefix: str, use: str) -> Samples:
    x_key, y_key = f"{prefix}x_{use}", f"{prefix}y_{use}"
    for key in (x_key, y_key):
        if key not in arrays:
            strays = [name for name in arrays if name.rpartition("/")[2] not in _KEYS]
            close = suggestion(key, strays).replace("Did you mean", "Is it")
            raise InputError(f"{path}: there is no array {key}.{close} A data set needs {', '.join(_KEYS)}.")
        if arrays[key].dtype.kind not in "biuf":
            raise InputError(f"{path}: {key}: expected numbers, found values of type {arrays[key].dtype}.")
    x, y = arrays[x_key], arrays[y_key]
    if y.ndim == 2 and y.shape[1] == 1:
        y = y[:, 0]
    if y.ndim != 1:
        raise InputError(f"{path}: {y_key}: expected one class number for each sample, found shape {y.shape}.")
    if x.ndim < 2 or len(x) != len(y) or not x.size:
        raise InputError(f"{path}: {x_key} has shape {x.shape} for {len(y)} labels. Give a row of inputs for each.")
    with np.errstate(all="ignore"):
        x, labels = x.astype(np.float32), y.astype(np.int64)
    if not np.isfinite(x).all():
        raise InputError(f"{path}: {x_key}: sample {np.argwhere(~np.isfinite(x))[0, 0]} holds NaN or infinity.")
    if (wrong := (labels != y) | (labels < 0) | (labels >= _MAX_LABEL)).any():
        raise InputError(f"{path}: {y_key}: labels are class numbers from 0, but one is {y[wrong][0]}.")
    return Samples(x, labels)


def _require_one_shape(path: Path, parts: list[Samples]) -> None:
    if len(shapes := sorted({part.x.shape[1:] for part in parts})) > 1:
        raise InputError(f"{path}: all samples must have one shape, but some have {shapes[0]} and some {shapes[1]}.")
