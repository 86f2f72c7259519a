"""A world that has more to report than the kernel asks for."""

from collections.abc import Mapping, Sequence

from wireproof_reports.simulation import Chart, Table
from wireproof_simulator.kernel.world import World


class DetailedWorld(World):
    def charts(self) -> Sequence[Chart]:
        """Beside its plots: those whose points stand at times of their own."""
        return ()

    def tables(self) -> Sequence[Table]:
        """For the page and for CSV files, at the end."""
        return ()

    def unjudged(self) -> Mapping[str, str]:
        """The invariants that this run could not put to the test, each with the reason."""
        return {}
