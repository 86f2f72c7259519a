"""What a life consists of: states of the cluster, the reconciles between them, and chapters of those."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property

from wireproof_conformance.engine import Entry
from wireproof_protos.crossplane import RESERVED_CONDITIONS
from wireproof_protos.pb import crossplane as pb
from wireproof_protos.wellknown import Object, to_struct
from wireproof_reference.crossplane.apiserver.refusals import Refusal
from wireproof_reference.crossplane.caller.pipeline import StepFailure
from wireproof_reference.crossplane.caller.statuses import Stage
from wireproof_reference.crossplane.objects import condition_status, conditions, mapping, merged, text

EXTERNAL_NAME = "crossplane.io/external-name"
XR = ""
"""Stands for the XR among the keys of its resources."""


@dataclass(frozen=True)
class Resource:
    applied: Object
    stored: Object
    """As a function observes it."""
    stage: Stage
    inert: bool
    """Nothing ever writes its status."""
    details: Mapping[str, bytes]

    @cached_property
    def message(self) -> pb.Resource:
        return pb.Resource(resource=to_struct(self.stored), connection_details=self.details)


@dataclass(frozen=True)
class World:
    composite: Object
    resources: Mapping[str, Resource] = field(default_factory=dict)
    details: Mapping[str, bytes] = field(default_factory=dict)
    """In the XR's connection Secret."""
    missing: Object | None = None
    """One of the cluster's objects that is away for a while."""
    seeds: Mapping[str, pb.Requirements] = field(default_factory=dict)

    @property
    def ready(self) -> bool:
        return condition_status(self.composite, "Ready") == "True"

    @property
    def written(self) -> Object:
        """All that Crossplane writes, and whose change makes it reconcile again."""
        states = {text(each, "type"): _gist(each) for each in conditions(self.composite)}
        return {
            "resources": {key: resource.applied for key, resource in self.resources.items()},
            "status": mapping(self.composite, "status") | {"conditions": states},
            "connectionDetails": self.details,
        }

    def is_like(self, other: "World") -> bool:
        stages = [{key: each.stage for key, each in world.resources.items()} for world in (self, other)]
        return stages[0] == stages[1] and self.written == other.written


def _gist(condition: Object) -> str:
    """The messages of Crossplane's own conditions only repeat what else has changed."""
    message = "" if condition.get("type") in RESERVED_CONDITIONS else text(condition, "message")
    return f"{condition.get('status')} {message}"


@dataclass(frozen=True)
class Takeover:
    """A step put another resource in the place of an earlier step's, or dropped them all for its own."""

    key: str
    first_step: str
    second_step: str
    first: Object
    second: Object | None


@dataclass
class Reconcile:
    occasion: str
    before: World
    after: World
    entries: Sequence[Entry] = ()
    failure: StepFailure | None = None
    not_found: Sequence[str] = ()
    """What the steps asked for in vain."""
    desired: Mapping[str, Object] = field(default_factory=dict)
    """As the last step returned them, with the XR."""
    prepared: Mapping[str, Object] = field(default_factory=dict)
    """As Crossplane applies them."""
    applied: bool = False
    """It got as far as applying them."""
    details: Mapping[str, bytes] = field(default_factory=dict)
    unready: Sequence[str] = ()
    warnings: Sequence[str] = ()
    refusals: Sequence[tuple[str, Refusal]] = ()
    takeovers: Sequence[Takeover] = ()
    deleted: Sequence[str] = ()
    orphaned: Sequence[str] = ()
    """Keys that now stand for another kind. Crossplane forgets the old object without deleting it."""
    failed: list[str] = field(default_factory=list)
    """The requirements that a check saw fail here."""

    @property
    def changed(self) -> bool:
        return self.before.written != self.after.written

    @property
    def changed_only_conditions(self) -> bool:
        before, after = (merged(world.written, {"status": {"conditions": None}}) for world in (self.before, self.after))
        return bool(before == after)

    @property
    def created(self) -> list[str]:
        return [key for key in self.after.resources if key not in self.before.resources or key in self.orphaned]


class Theme(Enum):
    CREATION = auto()
    ORDER = auto()
    UNREADY = auto()
    INPUT_MISSING = auto()
    DELETED_BY_HAND = auto()
    GIVEN_UPDATE = auto()
    TRIED_UPDATE = auto()


@dataclass
class Chapter:
    theme: Theme
    title: str
    """It follows "when", as in: when the XR is created."""
    reconciles: list[Reconcile] = field(default_factory=list)
    at_rest: bool = False
    """It ended with a reconcile that changed nothing."""
    always_shown: bool = False
    exempt: Sequence[str] = ()
    """Resources that may go because of what happens in this chapter."""
    any_text: bool = False
    """An update to a made-up text, which need not suit what it names."""

    @property
    def last(self) -> Reconcile:
        return self.reconciles[-1]

    def __iter__(self) -> Iterator[Reconcile]:
        return iter(self.reconciles)
