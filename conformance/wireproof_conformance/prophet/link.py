"""What every connection of a run knows about the server: how to address it, and which requests it lacks."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from wireproof_conformance.engine import Failed, NotRun, Run, TargetLost
from wireproof_conformance.engine.authoring.requirements import Requirement
from wireproof_conformance.prophet.limits import CheckAllowance, Delays
from wireproof_protos.pb import prophet_meta as meta
from wireproof_protos.pb import prophet_rpcpb as rpc
from wireproof_protos.prophet.adapters import PROTOBUF, Adapter, MetadataError
from wireproof_protos.prophet.calls import MEMBERS

CALL_SECONDS = 10.0
"""How long the real client waits for a reply."""

_UNIMPLEMENTED = re.compile(rb"(?i)not (yet )?(implemented|support)|unimplemented|unsupported|unknown (request|type)")

Decoded = TypeVar("Decoded")


class NeedsAnEmptyServer(NotRun):
    """What the server held before the run is in the check's way."""

    def __init__(self, reason: str) -> None:
        super().__init__(f"{reason} This check needs an empty server.", option="--exec")


def says_unimplemented(error: bytes) -> bool:
    return bool(_UNIMPLEMENTED.search(error)) and b"job type" not in error.lower()


def in_go_layout(sent: rpc.Request) -> rpc.Request:
    """Go writes every member of the envelope, and the non-nullable messages within them, even when empty."""
    dressed = rpc.Request()
    for member in MEMBERS.values():
        getattr(dressed, member).SetInParent()
    for nested in (
        dressed.resourceHeartbeat.stats,
        dressed.containerHeartbeat.stats,
        dressed.putPlacementRule.rule,
        dressed.createJob.job,
        dressed.removeJob.job,
        dressed.executeJob.job,
        dressed.addScheduleGroupRule.rule,
    ):
        nested.SetInParent()
    dressed.MergeFrom(sent)
    return dressed


class JudgingAdapter:
    """Metadata that cannot be read is the server's failure."""

    def __init__(self, adapter: Adapter) -> None:
        self.name = adapter.name
        self.unjudged = adapter

    def encode_shard(self, shard: meta.Shard) -> bytes:
        return self.unjudged.encode_shard(shard)

    def encode_store(self, store: meta.Store) -> bytes:
        return self.unjudged.encode_store(store)

    def decode_shard(self, data: bytes) -> meta.Shard:
        return self._judged(self.unjudged.decode_shard, data, "shard")

    def decode_store(self, data: bytes) -> meta.Store:
        return self._judged(self.unjudged.decode_store, data, "store")

    def _judged(self, decode: Callable[[bytes], Decoded], data: bytes, kind: str) -> Decoded:
        try:
            return decode(data)
        except MetadataError as error:
            raise Failed(
                f"The metadata of a {kind}",
                expected=f"the {self.name} encoding (see --adapter)",
                received=str(error),
                consequence="A real store exits on metadata that it cannot decode.",
            ) from None


@dataclass
class Missing:
    """A request that the server does not serve."""

    sign: str
    met_by: str = ""
    """The requirement that failed on it; empty if the user named it."""
    failure: Failed | None = None
    stopped: set[str] = field(default_factory=set)
    """The other requirements whose checks wanted to send it."""


class _NeedsRequest(NotRun):
    lasting = False  # Each check that it stops is counted.


class Link:
    def __init__(self, run: Run, never_sent: Sequence[str]) -> None:
        self.run = run
        self.allowance = CheckAllowance()
        self.delays = Delays(max(run.timeout, CALL_SECONDS))
        self.go_layout = True
        self.control = "AllocID"
        """A harmless request that the server answers. It shows that a connection works, and has caught up."""
        self.adapter = JudgingAdapter(PROTOBUF)
        self.answered: set[str] = set()
        self.served: set[str] = set()
        """Answered without an error."""
        self.missing = {name: Missing("named in --unimplemented") for name in never_sent}
        self.unusable: tuple[str, Failed] | None = None
        """A broken requirement that leaves no way to talk to the server."""
        self.issued: list[int] = []
        """Every answer to AllocID."""
        self.missed_acknowledgements = 0
        self.last_creation = 0.0
        """When CreateResources was last sent."""

    def dressed(self, sent: rpc.Request) -> rpc.Request:
        """As the real client would write it, unless the server cannot read that."""
        return in_go_layout(sent) if self.go_layout else sent

    def require(self, name: str) -> None:
        """Raises the running check's outcome if the request is not to be sent."""
        if (missing := self.missing.get(name)) is None:
            return
        if missing.failure and missing.met_by == self.run.requirement_id:
            raise missing.failure
        missing.stopped.add(self.run.requirement_id)
        option = f"{name} to the server, and drop it from --unimplemented" if missing.failure is None else ""
        raise _NeedsRequest(
            f"This check needs {name}, which is missing: {missing.sign}.", option=option, blocked_by=missing.met_by
        )

    def found_missing(self, name: str, sign: str, failure: Failed, met_by: str = "") -> None:
        if isinstance(failure, TargetLost):
            sign = "the server did not survive it, so name it in --unimplemented"
        self.missing.setdefault(name, Missing(sign, met_by or self.run.requirement_id, failure))

    def count_blocked(self, blocked_by: str) -> None:
        """The running check cannot go on, because of a failure that may be that of a missing request."""
        for missing in self.missing.values():
            if missing.met_by == blocked_by:
                missing.stopped.add(self.run.requirement_id)

    def missing_requests(self, selected: Sequence[Requirement]) -> Iterator[str]:
        """A sentence for each, the costliest first."""
        counts = {name: len(_blocked(missing, selected)) for name, missing in self.missing.items()}
        for name in sorted(counts, key=lambda name: -counts[name]):
            missing = self.missing[name]
            fails = f"fails {missing.met_by} and " if missing.met_by else ""
            checks = "1 check" if counts[name] == 1 else f"{counts[name]} checks"
            yield f"{name} is missing ({missing.sign}): it {fails}blocks {checks}."


def _blocked(missing: Missing, selected: Sequence[Requirement]) -> set[str]:
    reached = {missing.met_by, *missing.stopped} - {""}
    while more := {each.id for each in selected if reached.intersection(each.needs)} - reached:
        reached |= more
    return reached - {missing.met_by}
