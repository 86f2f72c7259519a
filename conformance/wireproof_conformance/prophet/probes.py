"""Harmless requests that show the protocol version and the adapter, before any metadata is sent."""

import contextlib
from collections.abc import Iterator

from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from wireproof_conformance.engine import NotRun, Session, TargetLost
from wireproof_conformance.prophet.link import Link
from wireproof_conformance.prophet.peer import answers
from wireproof_protos.errors import InputError
from wireproof_protos.pb import prophet_rpcpb as rpc
from wireproof_protos.prophet.calls import name_of, request
from wireproof_protos.prophet.connection import Connection, Disconnected
from wireproof_protos.prophet.dialects import UNUSED_JOB, adapter_named_by, hopeless_split, words_like_a_later_version
from wireproof_protos.prophet.events import EventType

_PROBE_SECONDS = 5.0
_SAMPLED, _SMALL_BYTES = 1000, 65_536
_EVENT, _INIT = rpc.Response.EVENT_FIELD_NUMBER, rpc.EventNotify.INITEVENT_FIELD_NUMBER
_SHARDS, _LEADERS, _STORES = 1, 2, 3
_SHARD_GROUP, _STORE_ADDRESSES = 8, (2, 3)


class Probes:
    def __init__(self, session: Session, link: Link) -> None:
        self._session = session
        self._link = link
        self._init = b""

    @property
    def found_state(self) -> bool:
        """Whether the server already had stores or shards."""
        return bool(self._metadata())

    def require_our_version(self) -> None:
        """Later versions connect and seem to work, but lay shards out differently."""
        answer = self._ask(request("ExecuteJob", job=UNUSED_JOB), "PRO-JOB-001")
        if words_like_a_later_version(answer):
            raise _later_version("it words the error for an unknown job as they do")
        answer = self._ask(request("CreateWatcher", flag=EventType.INIT), "PRO-WAT-001")
        self._init = b"".join(init for event in _members(answer, _EVENT) for init in _members(event, _INIT))
        shards = list(_members(self._init, _SHARDS))
        sampled = [shard for shard in shards[:_SAMPLED] if not shard.startswith(b"{") and len(shard) < _SMALL_BYTES]
        if any(any(_members(shard, _SHARD_GROUP)) for shard in sampled):
            raise _later_version("field 8 of a shard in its init event is not a number")
        second = list(_members(self._init, _LEADERS))
        varints = sum(byte < 0x80 for packed in second for byte in packed)
        if second and varints != len(shards) and all(map(_is_store, second[:_SAMPLED])):
            raise _later_version("field 2 of its init event holds stores")

    def adapter(self) -> str | None:
        """Its name, if the server shows it. JSON is never tried: it ends a real server that expects protobuf."""
        if metadata := self._metadata():
            return "json" if metadata[0].lstrip().startswith(b"{") else "protobuf"
        # A server that wrongly accepts the first would keep a store; the second changes nothing anywhere.
        if self._link.run.disposable:
            answer = self._ask(request("PutContainer"), "PRO-STO-005")
        else:
            answer = self._ask(hopeless_split(), "PRO-SPL-004")
        return adapter_named_by(answer)

    def _metadata(self) -> list[bytes]:
        return [data for number in (_SHARDS, _STORES) for data in _members(self._init, number) if data]

    def _ask(self, sent: rpc.Request, requirement_id: str) -> bytes:
        """The bytes of the answer, since those of another version may not parse. Its death is that requirement's."""
        link, run, name = self._link, self._link.run, name_of(sent)
        if name in link.missing or run.lost_during:
            return b""
        bodies: list[bytes] = []
        sent.id = 1
        with contextlib.suppress(Disconnected), Connection(run.target.address, run.timeout) as connection:
            connection.on_body = bodies.append
            connection.send([link.dressed(sent)])
            connection.wait(lambda: bodies, min(run.timeout, _PROBE_SECONDS))
        if not bodies and not answers(link):
            lost = TargetLost(f"{run.target.died(0.5) or 'nothing more'} after {name}")
            with contextlib.suppress(NotRun), self._session.blaming(requirement_id):
                link.found_missing(name, "", lost, requirement_id)
                raise lost
        return bodies[0] if bodies else b""


def _members(message: bytes, number: int) -> Iterator[bytes]:
    """The length-delimited fields of this number, whatever the message is."""
    with contextlib.suppress(DecodeError):
        for field in UnknownFieldSet(Empty.FromString(message)):  # type: ignore[attr-defined]
            if field.field_number == number and isinstance(field.data, bytes):
                yield field.data


def _is_store(data: bytes) -> bool:
    plausible = data.startswith(b"\x08") and len(data) < _SMALL_BYTES
    return plausible and any(any(_members(data, number)) for number in _STORE_ADDRESSES)


def _later_version(sign: str) -> InputError:
    return InputError(
        f"the target speaks a different protocol version, that of MatrixCube after v0.3.0: {sign}. "
        "The two connect but misread each other's shards, so nothing was checked. This suite is for v0.3.0."
    )
