"""EasyFL and what it runs on. A COALA checkout runs in the same environment."""

from pathlib import Path

from interop.cache import Program, conda_environment, pip_install

# PyPI's torch is a CUDA build of several gigabytes.
_CONDA = ("python=3.11", "pytorch-cpu=2.13", "pip")
_LIBRARIES = (
    "grpcio==1.86.1",
    "protobuf==3.20.3",
    "numpy==2.4.6",
    # EasyFL's default file misspells a key, and relies on this version reading a missing one as None.
    "omegaconf==2.0.0",
    "tqdm==4.70.2",
    "requests==2.34.2",
    "pillow==13.0.0",
)
_EASYFL = "easyfl==0.1.2"


def _build(folder: Path) -> None:
    conda_environment(folder / "env", *_CONDA)
    pip_install(folder / "env", *_LIBRARIES)
    pip_install(folder / "env", "--no-deps", _EASYFL)


EASYFL = Program("easyfl", _build, [*_CONDA, *_LIBRARIES, _EASYFL])
PROGRAMS = [EASYFL]
