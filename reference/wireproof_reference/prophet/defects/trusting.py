"""Mistakes of trust: each takes for granted what a real client would make sure of."""

import contextlib
from collections.abc import Iterator

from google.protobuf.message import DecodeError

from wireproof_protos.pb import prophet_metapb as metapb
from wireproof_protos.pb import prophet_rpcpb as rpcpb
from wireproof_protos.pb.prophet_rpcpb import Request, Response
from wireproof_protos.prophet.adapters import MetadataError
from wireproof_reference.core import Close, Peer, Received
from wireproof_reference.panics import panic
from wireproof_reference.prophet.context import Refused
from wireproof_reference.prophet.core import ProphetCore
from wireproof_reference.prophet.defects.registry import defect
from wireproof_reference.prophet.destroying import Destroying
from wireproof_reference.prophet.jobs import Jobs
from wireproof_reference.prophet.requests import Requests
from wireproof_reference.prophet.transport import Connection


@defect("panics-on-bad-envelope", "PRO-FRM-006")
class PanicsOnBadEnvelope(Connection):
    """Takes for granted that a frame holds a request."""

    def _read_batch(self, data: bytes, events: list[Received]) -> None:
        try:
            super()._read_batch(data, events)
        except DecodeError as error:
            panic(error)


@contextlib.contextmanager
def _must_decode() -> Iterator[None]:
    try:
        yield
    except MetadataError as error:
        panic(error)


@defect("panics-on-bad-shard", "PRO-ROB-002")
class PanicsOnBadShard(Requests):
    """Takes for granted that the shard in a heartbeat decodes, as MatrixCube does."""

    def resource_heartbeat(self, peer: Peer, request: Request, response: Response) -> None:
        with _must_decode():
            super().resource_heartbeat(peer, request, response)


@defect("panics-on-bad-store", "PRO-ROB-003")
class PanicsOnBadStore(Requests):
    """Takes for granted that the store in PutContainer decodes, as MatrixCube does."""

    def put_container(self, peer: Peer, request: Request, response: Response) -> None:
        with _must_decode():
            super().put_container(peer, request, response)


@defect("panics-on-stray-report", "PRO-ROB-004")
class PanicsOnStrayReport(Destroying):
    """Takes a report without a record for a bug of its own, as MatrixCube does."""

    def report(self, id_: int, replica: int) -> metapb.ResourceState.ValueType:
        try:
            return super().report(id_, replica)
        except Refused as refusal:
            panic(refusal)


@defect("panics-on-bad-pool-command", "PRO-ROB-005")
class PanicsOnBadPoolCommand(Jobs):
    """Takes for granted that a command for the pool decodes, as MatrixCube does."""

    def execute(self, job: metapb.Job, data: bytes) -> bytes:
        with _must_decode():
            return super().execute(job, data)


@defect("panics-on-bad-pool-job", "PRO-ROB-006")
class PanicsOnBadPoolJob(Jobs):
    """Takes for granted that a pool job's content decodes, as MatrixCube does."""

    def create(self, job: metapb.Job) -> None:
        with _must_decode():
            super().create(job)


@defect("closes-on-bad-bitmap", "PRO-ROB-001")
class ClosesOnBadBitmap(ProphetCore):
    """Panics on a bitmap that it cannot read, and recovers by closing the connection, as MatrixCube does."""

    def reply(self, peer: Peer, request: Request, response: Response) -> None:
        if request.type == rpcpb.TypeCheckResourceStateReq and response.error:
            self._context.effects.append(Close(peer))
        else:
            super().reply(peer, request, response)
