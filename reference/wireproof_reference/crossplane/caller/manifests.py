"""The parts of Crossplane's own kinds that the caller reads. Other keys are left alone."""

import base64
import binascii
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel

Name = Annotated[str, Field(min_length=1)]


class Part(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, data: Any) -> Any:
        return {k: v for k, v in data.items() if v is not None} if isinstance(data, dict) else data


class StrictPart(Part):
    """For parts in which a misspelt key would silently change what a function is sent."""

    model_config = ConfigDict(extra="forbid")


class Metadata(Part):
    name: Name
    namespace: str = ""
    annotations: dict[str, Any] = {}


class Typed(Part):
    api_version: Name
    kind: Name


class Named(Typed):
    metadata: Metadata


class SecretReference(StrictPart):
    name: Name
    namespace: str = ""


class Credential(StrictPart):
    name: Name
    source: Literal["Secret", "None"]
    secret_ref: SecretReference | None = None


class RequiredSchema(StrictPart):
    requirement_name: Name
    api_version: Name
    kind: Name


class RequiredResource(RequiredSchema):
    namespace: str | None = None
    name: str | None = None
    match_labels: dict[str, str] | None = None


class StepRequirements(StrictPart):
    required_resources: list[RequiredResource] = []
    required_schemas: list[RequiredSchema] = []


class FunctionReference(StrictPart):
    name: Name


class PipelineStep(StrictPart):
    step: Name
    function_ref: FunctionReference
    input: dict[str, Any] | None = None
    credentials: list[Credential] = []
    requirements: StepRequirements = StepRequirements()


def _unique_names(steps: list[PipelineStep]) -> list[PipelineStep]:
    names = [step.step for step in steps]
    if twice := [name for name in names if names.count(name) > 1]:
        raise ValueError(f"two steps are named {twice[0]}")
    return steps


class PipelineSpec(Part):
    mode: Literal["Pipeline"] = "Pipeline"
    pipeline: Annotated[list[PipelineStep], Field(min_length=1, max_length=99), AfterValidator(_unique_names)]


class CompositionSpec(PipelineSpec):
    composite_type_ref: Typed


class Composition(Part):
    spec: CompositionSpec


class Operation(Part):
    spec: PipelineSpec


class OperationTemplate(Part):
    operation_template: Operation


class CronOperation(Part):
    spec: OperationTemplate


class Watch(StrictPart):
    api_version: Name
    kind: Name
    namespace: str = ""
    match_labels: dict[str, str] = {}


class WatchTemplate(OperationTemplate):
    watch: Watch


class WatchOperation(Part):
    spec: WatchTemplate


def _decoded(value: str) -> bytes:
    try:
        return base64.b64decode("".join(value.split()), validate=True)
    except (binascii.Error, ValueError):
        raise ValueError("the value is not base64") from None


class Secret(Part):
    kind: Literal["Secret"]
    metadata: Metadata
    data: dict[str, Annotated[Any, AfterValidator(lambda value: _decoded(str(value or "")))]] = {}
    string_data: dict[str, Any] = {}
