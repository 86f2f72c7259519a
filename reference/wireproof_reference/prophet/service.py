"""`wireproof serve prophet`."""

import asyncio
import gc
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from typer import Option

from wireproof_protos.address import LOOPBACK, Address
from wireproof_protos.errors import InputError
from wireproof_protos.prophet import DEFAULT_PORT
from wireproof_protos.prophet.adapters import ADAPTERS
from wireproof_protos.prophet.settings import Settings, load_settings
from wireproof_reference.defects import Defects
from wireproof_reference.drivers.transcript import TranscriptFlag
from wireproof_reference.prophet.etcd import parse_endpoints
from wireproof_reference.prophet.server import ProphetServer
from wireproof_reference.prophet.transcript import ProphetTranscript
from wireproof_reference.services import Service


def serve(
    address: Annotated[str, Option(metavar="HOST:PORT", help="Where to listen.")] = f"{LOOPBACK}:{DEFAULT_PORT}",
    state_dir: Annotated[Path | None, Option(metavar="DIR", help="Keep state here; else it is in memory.")] = None,
    adapter: Annotated[str, Option(metavar="protobuf|json", help="How metadata is encoded.")] = "protobuf",
    settings: Annotated[Path | None, Option(metavar="FILE", help="Replicas, labels, limits and times.")] = None,
    joint_consensus: Annotated[
        bool, Option("--joint-consensus", help="Move replicas through a joint configuration. Real stores crash on it.")
    ] = False,
    follower_of: Annotated[
        str | None, Option(metavar="HOST:PORT", help="Never lead, and name this address as the leader's.")
    ] = None,
    pid_file: Annotated[
        Path | None, Option(metavar="FILE", help="Write the process id here. SIGUSR1 makes a leader step down.")
    ] = None,
    etcd: Annotated[
        str | None, Option(metavar="URL,...", help="Serve real stores, which find their Prophet through this etcd.")
    ] = None,
    advertise: Annotated[
        str | None, Option(metavar="HOST:PORT", help="With --etcd: where stores reach it, if not at --address.")
    ] = None,
    no_first_shard: Annotated[
        bool, Option("--no-first-shard", help="With --etcd: leave a new cluster's shards to the application.")
    ] = False,
    seed: Annotated[int, Option(metavar="N", help="Breaks ties between equally good stores.")] = 0,
    transcript: TranscriptFlag = None,
    defect: Annotated[str | None, Option(metavar="NAME", help="Serve a broken variant.")] = None,
) -> None:
    """A placement driver for MatrixCube v0.3.0."""
    if adapter not in ADAPTERS:
        raise InputError(f"there is no adapter named {adapter!r}. Choose from {', '.join(ADAPTERS)}.")
    if follower_of and state_dir:
        raise InputError("a follower keeps no state. Leave out --state-dir or --follower-of.")
    if etcd is not None:
        _check_for_stores(Address.parse(advertise or address), adapter, state_dir)
    elif advertise or no_first_shard:
        raise InputError("--advertise and --no-first-shard are for real stores. Give --etcd too.")
    chosen = load_settings(settings) if settings else Settings()
    build = defects()[defect].variant if defect else ProphetServer
    server = build(
        address=Address.parse(address),
        settings=chosen.model_copy(update={"joint_consensus": True}) if joint_consensus else chosen,
        adapter=ADAPTERS[adapter],
        seed=seed,
        state_dir=state_dir,
        follower_of=Address.parse(follower_of) if follower_of else None,
        pid_file=pid_file,
        etcd=() if etcd is None else parse_endpoints(etcd),
        advertise=Address.parse(advertise) if advertise else None,
        first_shard=not no_first_shard,
        transcript=ProphetTranscript(transcript, ADAPTERS[adapter]) if transcript else None,
    )
    # By default one batch of requests sets off a collection, and every so often that walks all shards.
    gc.set_threshold(20_000)
    asyncio.run(server.serve())


def _check_for_stores(address: Address, adapter: str, state_dir: Path | None) -> None:
    if not state_dir:
        raise InputError("real stores outlive this process, and so must its state. Give --state-dir with --etcd.")
    if adapter != "protobuf":
        raise InputError("real stores speak only the protobuf adapter. Leave out --adapter or --etcd.")
    if address.path or address.host in ("0.0.0.0", "::"):
        raise InputError(f"stores cannot connect to {address}. Give --advertise HOST:PORT.")


def defects() -> Defects[Callable[..., ProphetServer]]:
    from wireproof_reference.prophet.defects import DEFECTS

    return DEFECTS


SERVICE = Service(serve, defects)
