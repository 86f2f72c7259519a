"""The `crossplane` section of a scenario."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from wireproof_simulator.sections import Cores, MachineCount, Section, at_most, listed, one_of
from wireproof_simulator.units import Period, Seconds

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
