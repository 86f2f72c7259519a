"""`wireproof serve coala-client`."""

import math
from pathlib import Path
from typing import Annotated

from typer import Option

from wireproof_protos.address import LOOPBACK, Address
from wireproof_protos.coala.dialects import CLIENT_PORT, SERVER_PORT
from wireproof_protos.errors import InputError
from wireproof_reference.coala.client.core import ClientCore
from wireproof_reference.coala.learning.data import Partition, Synthetic, deal
from wireproof_reference.coala.learning.files import load_partitions
from wireproof_reference.coala.learning.flags import (
    ClassesFlag,
    DataFlag,
    InputShapeFlag,
    SeedFlag,
    parse_input_shape,
    positive_numbers,
)
from wireproof_reference.coala.serving import AddressFlag, DefectFlag, DialectFlag, log, serve_core
from wireproof_reference.defects import Defects
from wireproof_reference.drivers.transcript import TranscriptFlag
from wireproof_reference.services import Service


def serve(
    address: AddressFlag = f"{LOOPBACK}:{CLIENT_PORT}",
    server_addr: Annotated[str, Option(metavar="HOST:PORT", help="Where uploads go.")] = f"{LOOPBACK}:{SERVER_PORT}",
    data: DataFlag = None,
    partitions: Annotated[
        int | None, Option(metavar="N", min=1, help="Deal the one data set of --data into so many partitions.")
    ] = None,
    partition_sizes: Annotated[
        str, Option(metavar="TRAIN:TEST,...", help="Without --data: the samples to generate for each partition.")
    ] = "48:12,144:36,96:24",
    input_shape: InputShapeFlag = "4",
    classes: ClassesFlag = 2,
    alpha: Annotated[
        float | None, Option(metavar="A", help="Skew the partitions' classes (Dirichlet): 0.1 much, 100 hardly.")
    ] = None,
    seed: SeedFlag = 0,
    name: Annotated[
        str | None, Option(metavar="PREFIX", help="How unnamed partitions are called in uploads. Else after --data.")
    ] = None,
    upload_delay: Annotated[
        float,
        Option(metavar="S", min=0, max=3600, help="Upload no sooner. Upstream's server hangs on a quick upload."),
    ] = 0.1,
    dialect: DialectFlag = None,
    transcript: TranscriptFlag = None,
    defect: DefectFlag = None,
) -> None:
    """A client that trains Linear and small Sequential models, on generated data or your own."""
    if alpha is not None and not 0 < alpha < math.inf:
        raise InputError(f"--alpha must be above 0, not {alpha}. Leave it out for identically distributed partitions.")
    if data:
        held = _from_file(data, name or data.stem, partitions, alpha, seed)
    elif partitions:
        raise InputError("--partitions divides the file of --data. For generated data, use --partition-sizes.")
    else:
        sizes = _parse_sizes(partition_sizes)
        source = Synthetic(seed, parse_input_shape(input_shape, classes + sum(map(sum, sizes))), classes, alpha)
        held = [source.partition(number, *pair, prefix=name or "client") for number, pair in enumerate(sizes)]
    build = defects()[defect].variant if defect else ClientCore
    serve_core(
        build(held, str(Address.parse(server_addr)), upload_delay=upload_delay, log=log), address, dialect, transcript
    )


def _from_file(path: Path, name: str, count: int | None, alpha: float | None, seed: int) -> list[Partition]:
    found = load_partitions(path, name)
    if count is None:
        if alpha is not None:
            raise InputError("--alpha skews the dealing of --data into partitions. Add --partitions N.")
        return found
    if len(found) > 1:
        raise InputError(f"{path}: it already has {len(found)} partitions. Leave out --partitions.")
    if count > (fewest := min(len(found[0].train), len(found[0].test))):
        raise InputError(f"{path}: {fewest} samples do not make {count} partitions. Lower --partitions.")
    return deal(found[0], count, alpha, seed)


def _parse_sizes(text: str) -> list[tuple[int, int]]:
    sizes = []
    for part in text.split(","):
        match positive_numbers(part, ":"):
            case (train, test):
                sizes.append((train, test))
            case _:
                raise InputError(f"--partition-sizes: {part!r} is not two positive counts. Write them as 48:12,96:24.")
    return sizes


def defects() -> Defects[type[ClientCore]]:
    from wireproof_reference.coala.client.defects import DEFECTS

    return DEFECTS


SERVICE = Service(serve, defects)
