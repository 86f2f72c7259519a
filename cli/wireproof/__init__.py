"""The commands and the Python API. The API is loaded on first use, so that importing this package costs nothing."""

from typing import TYPE_CHECKING

__all__ = [
    "InputError",
    "Reference",
    "Report",
    "Result",
    "SimulationSummary",
    "Status",
    "Verdict",
    "check",
    "check_project",
    "serve",
    "simulate",
]

if TYPE_CHECKING:
    from wireproof.api import (
        InputError,
        Reference,
        Report,
        Result,
        SimulationSummary,
        Status,
        Verdict,
        check,
        check_project,
        serve,
        simulate,
    )
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from wireproof import api

        return getattr(api, name)
