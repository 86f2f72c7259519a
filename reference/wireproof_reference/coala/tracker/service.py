"""`wireproof serve coala-tracker`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from wireproof_protos.address import LOOPBACK
from wireproof_protos.coala.dialects import TRACKER_PORT
from wireproof_reference.coala.serving import AddressFlag, DefectFlag, DialectFlag, serve_core
from wireproof_reference.coala.tracker.core import TrackerCore
from wireproof_reference.defects import Defects
from wireproof_reference.drivers.state import StateFolder
from wireproof_reference.drivers.transcript import TranscriptFlag
from wireproof_reference.services import Service


def serve(
    address: AddressFlag = f"{LOOPBACK}:{TRACKER_PORT}",
    state_dir: Annotated[
        Path | None,
        Option(metavar="DIR", help="Keep the metrics here, in SQLite. Without it they end with the process."),
    ] = None,
    dialect: DialectFlag = None,
    transcript: TranscriptFlag = None,
    defect: DefectFlag = None,
) -> None:
    """A tracker that keeps the metrics of tasks, rounds and clients, and gives them back."""
    build = defects()[defect].variant if defect else TrackerCore
    serve_core(build(), address, dialect, transcript, StateFolder(state_dir, "coala-tracker") if state_dir else None)


def defects() -> Defects[type[TrackerCore]]:
    from wireproof_reference.coala.tracker.defects import DEFECTS

    return DEFECTS


SERVICE = Service(serve, defects)
