"""The linters of workflows and of the scripts in them."""

from interop.cache import Program, conda_environment

PINS = ("actionlint=1.7.12", "shellcheck=0.11.0")

ACTIONLINT = Program("actionlint", lambda folder: conda_environment(folder / "env", *PINS), PINS)

PROGRAMS = [ACTIONLINT]
