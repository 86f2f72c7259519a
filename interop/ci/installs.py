"""The linters of workflows and of the scripts in them, and the SDKs of the functions that `wireproof init` finds."""

from interop.cache import Program, conda_environment
from interop.crossplane.installs import PYTHON_SDK, TYPESCRIPT_SDK

PINS = ("actionlint=1.7.12", "shellcheck=0.11.0")

ACTIONLINT = Program("actionlint", lambda folder: conda_environment(folder / "env", *PINS), PINS)

PROGRAMS = [ACTIONLINT, PYTHON_SDK, TYPESCRIPT_SDK]
