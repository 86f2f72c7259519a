"""`wireproof serve coala-server`."""

import pkgutil
import sys
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option

from wireproof_protos.address import LOOPBACK, Address
from wireproof_protos.coala.dialects import SERVER_PORT, TRACKER_PORT
from wireproof_protos.coala.models import Model
from wireproof_protos.coala.settings import Settings, load_settings
from wireproof_protos.errors import InputError
from wireproof_protos.plumbing.out_folder import OutFolder, write_own
from wireproof_reference.coala.learning.data import Samples, Synthetic
from wireproof_reference.coala.learning.files import load_test_samples
from wireproof_reference.coala.learning.flags import ClassesFlag, DataFlag, InputShapeFlag, SeedFlag, parse_input_shape
from wireproof_reference.coala.server.aggregation import AggregationFunction
from wireproof_reference.coala.server.core import ServerCore
from wireproof_reference.coala.server.state import Round
from wireproof_reference.coala.server.transport import PacedTransport, reuse_freed_memory
from wireproof_reference.coala.serving import AddressFlag, DefectFlag, DialectFlag, log, serve_core
from wireproof_reference.defects import Defects
from wireproof_reference.drivers.transcript import TranscriptFlag
from wireproof_reference.services import Service

GENERATED_TEST_SAMPLES = 500


def serve(
    address: AddressFlag = f"{LOOPBACK}:{SERVER_PORT}",
    settings: Annotated[Path | None, Option(metavar="FILE", help="YAML or JSON, with upstream's keys.")] = None,
    tracker_addr: Annotated[
        str, Option(metavar="HOST:PORT", help="Where metrics go if server.track is set.")
    ] = f"{LOOPBACK}:{TRACKER_PORT}",
    save_model: Annotated[Path | None, Option(metavar="FILE", help="Keep the model of the latest round here.")] = None,
    aggregator: Annotated[
        str | None, Option(metavar="MODULE:FUNCTION", help="Your own aggregation, in place of the mean.")
    ] = None,
    data: DataFlag = None,
    input_shape: InputShapeFlag = "4",
    classes: ClassesFlag = 2,
    seed: SeedFlag = 0,
    dialect: DialectFlag = None,
    transcript: TranscriptFlag = None,
    defect: DefectFlag = None,
) -> None:
    """A server that runs federated rounds on the clients named in each Run. Its own data serves test_in_server."""
    chosen = load_settings(settings) if settings else Settings()
    samples: Samples | None = None
    if chosen.test_mode == "test_in_server" and data:
        samples = load_test_samples(data)
    elif chosen.test_mode == "test_in_server":
        shape = parse_input_shape(input_shape, classes + GENERATED_TEST_SAMPLES)
        samples = Synthetic(seed, shape, classes).held_out(GENERATED_TEST_SAMPLES)
    elif data:
        raise InputError("--data is for testing in the server. Put `test_mode: test_in_server` in --settings.")
    if save_model and (save_model.is_dir() or not save_model.parent.is_dir()):
        raise InputError(f"--save-model: {save_model} is not a file in a folder that exists.")
    if save_model:
        OutFolder(save_model.parent, "--save-model").reserve(save_model.name)
    core = (defects()[defect].variant if defect else ServerCore)(
        chosen,
        tracker=str(Address.parse(tracker_addr)),
        test_samples=samples,
        aggregate=_import_function(aggregator) if aggregator else None,
        on_round=partial(_round_ended, save_model),
        log=log,
    )
    reuse_freed_memory()
    serve_core(core, address, dialect, transcript, transport_class=PacedTransport)


def _import_function(name: str) -> AggregationFunction:
    sys.path.append(str(Path.cwd()))
    try:
        function: AggregationFunction = pkgutil.resolve_name(name)
    except Exception as error:
        raise InputError(f"--aggregator: cannot import {name}: {error}. Write it as MODULE:FUNCTION.") from None
    if not callable(function):
        raise InputError(f"--aggregator: {name} is not a function. Write it as MODULE:FUNCTION.")
    return function


def _round_ended(save_as: Path | None, round_: Round, model: Model) -> None:
    facts = [f"{name} {value:.4g}" for name, value in round_.test_metrics.items()]
    if training := round_.training:
        facts.insert(0, f"{len(training.uploads)} of {len(training.clients)} uploads in {round_.train_time:.2f} s")
    log("; ".join([f"round {round_.id}: {', '.join(facts)}", *round_.problems[:5]]))
    if save_as:
        try:
            write_own(save_as, model.pickle, "--save-model")
        except InputError as error:
            log(f"cannot save the model: {error}")


def defects() -> Defects[type[ServerCore]]:
    from wireproof_reference.coala.server.defects import DEFECTS

    return DEFECTS


SERVICE = Service(serve, defects)
