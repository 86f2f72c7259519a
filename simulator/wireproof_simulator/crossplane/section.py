"""The `crossplane` section of a scenario."""

from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from wireproof_simulator.scenario.context import Context
from wireproof_simulator.scenario.section import Cores, MachineCount, Section, at_most, listed, one_of
from wireproof_simulator.scenario.units import Period, Seconds

if TYPE_CHECKING:
    from wireproof_simulator.crossplane.manifests import Manifests

SERVICES = ("crossplane", "function")
MAX_COMPOSITES = 100_000

Mode = Literal["realtime", "polling"]
Composites = Annotated[int, Field(ge=1), at_most(MAX_COMPOSITES)]
Files = Annotated[list[str], BeforeValidator(listed)]


class ScaleStores(Section):
    """An edit to the composite whose composed resources are Prophet's stores."""

    at: Seconds
    to: MachineCount


class Edit(Section):
    at: Seconds
    composites: Composites | None = None
    """How many are edited, from the first. By default all."""
    fields: dict[str, Any] = Field(default={}, alias="set")
    """New values, by field path."""
    composition: str | None = None
    """A file with a new revision."""

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if not (self.fields or self.composition):
            raise ValueError("give `set` or `composition`, as in set: {spec.size: large}")
        return self


class Crossplane(Section):
    composites: Composites = 10
    """Copies of the XR."""
    create_over: Seconds = 0.0
    """They are created evenly over this time."""
    workers: Annotated[int, Field(ge=1), at_most(100_000)] = 100
    """Of each controller."""
    mode: Annotated[Mode, one_of(Mode)] = "realtime"
    poll_interval: Annotated[Seconds, Field(ge=1)] = 60.0
    function_replicas: Annotated[int, Field(ge=1), at_most(1000)] = 1
    """Of each function that a pipeline names."""
    function_cores: Cores = 2
    function_work: Period = 0.02
    """What a call takes of one nominal core."""
    write_time: Period = 0.01
    """Of one write to the API server."""
    provision_time: Seconds = 30.0
    """The mean time that a new composed resource takes to become ready."""
    xr: str | None = None
    composition: str | None = None
    xrd: str | None = None
    observed_resources: Files = []
    """Composed resources as they look when ready."""
    required_resources: Files = []
    required_schemas: str | None = None
    function_credentials: Files = []
    edits: Annotated[list[Edit], Field(max_length=1000)] = []
    scale_stores: Annotated[list[ScaleStores], Field(max_length=1000)] = []

    _manifests: "Manifests"

    @property
    def manifests(self) -> "Manifests":
        """Once loaded, what the files hold."""
        return self._manifests


def resolve(crossplane: Crossplane, context: Context) -> Crossplane:
    from wireproof_simulator.crossplane.manifests import read_manifests

    context.check_cores(["crossplane", "function_cores"], crossplane.function_cores)
    if crossplane.create_over > context.scenario.duration:
        raise context.error(["crossplane", "create_over"], "this must not be longer than `duration`.")
    _check_times("edits", [edit.at for edit in crossplane.edits], context)
    _check_times("scale_stores", [edit.at for edit in crossplane.scale_stores], context)
    _check_stores(crossplane, context)
    loaded = crossplane.model_copy()
    loaded._manifests = read_manifests(crossplane, context)
    return loaded


def _check_times(key: str, times: list[float], context: Context) -> None:
    for position, at in enumerate(times):
        if at >= context.scenario.duration:
            raise context.error(["crossplane", key, position, "at"], "this must be before `duration` is over.")
        if position and at < times[position - 1]:
            raise context.error(["crossplane", key, position, "at"], "list the entries in order of time.")


def _check_stores(crossplane: Crossplane, context: Context) -> None:
    prophet, machines = context.scenario.prophet, len(context.sites)
    if not crossplane.scale_stores:
        return
    if not prophet or prophet.join:
        raise context.error(["crossplane", "scale_stores"], "this needs a `prophet` section without `join`.")
    stores = prophet.stores
    for position, edit in enumerate(crossplane.scale_stores):
        keys: list[str | int] = ["crossplane", "scale_stores", position, "to"]
        if edit.to > machines:
            raise context.error(
                keys, f"{edit.to} stores need as many machines, and there are {machines}. Add machines."
            )
        if edit.to < stores:
            raise context.error(keys, f"there are {stores} stores by then, and removing stores is not modelled.")
        stores = edit.to
