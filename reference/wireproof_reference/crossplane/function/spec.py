"""The function's input: that of function-patch-and-transform, with a few members of our own."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator
from pydantic.alias_generators import to_camel, to_snake

from wireproof_protos.plumbing.validation import explain, key_path
from wireproof_protos.wellknown import Object
from wireproof_reference.crossplane.function.errors import ComposeError

Name = Annotated[str, Field(min_length=1)]


class Part(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, extra="forbid", strict=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, data: Any) -> Any:
        return {k: v for k, v in data.items() if v is not None} if isinstance(data, dict) else data

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        """The Go function refuses an incomplete part also where no value ever reaches it."""
        for member in self._needs():
            if getattr(self, member) is None:
                raise ValueError(f"{to_camel(member)} is required")
        return self

    def _needs(self) -> list[str]:
        """The members that its type makes necessary."""
        return []


class Math(Part):
    type: Literal["Multiply", "ClampMin", "ClampMax"]
    multiply: int | None = None
    clamp_min: int | None = None
    clamp_max: int | None = None

    def _needs(self) -> list[str]:
        return [to_snake(self.type)]


class Pattern(Part):
    type: Literal["literal", "regexp"] = "literal"
    literal: str | None = None
    regexp: str | None = None
    result: Any = None

    def _needs(self) -> list[str]:
        return [self.type]


class Match(Part):
    patterns: Annotated[list[Pattern], Field(min_length=1)]
    fallback_value: Any = None
    fallback_to: Literal["Value", "Input"] = "Value"


class Regexp(Part):
    match: Name
    group: Annotated[int, Field(ge=0)] = 0


class Join(Part):
    separator: str


class Replace(Part):
    search: Name
    replace: str = ""


class String(Part):
    type: Literal["Format", "Convert", "TrimPrefix", "TrimSuffix", "Regexp", "Join", "Replace"]
    fmt: str | None = None
    convert: (
        Literal[
            "ToUpper",
            "ToLower",
            "ToJson",
            "ToBase64",
            "FromBase64",
            "ToSha1",
            "ToSha256",
            "ToSha512",
            "ToAdler32",
        ]
        | None
    ) = None
    trim: str | None = None
    regexp: Regexp | None = None
    join: Join | None = None
    replace: Replace | None = None

    def _needs(self) -> list[str]:
        return [{"Format": "fmt", "TrimPrefix": "trim", "TrimSuffix": "trim"}.get(self.type, self.type.lower())]


class Convert(Part):
    to_type: Literal["string", "bool", "int", "int64", "float64", "object", "array"]
    format: Literal["none", "quantity", "json"] = "none"


class Transform(Part):
    type: Literal["map", "match", "math", "string", "convert"]
    map: Annotated[dict[str, Any], Field(min_length=1)] | None = None
    match: Match | None = None
    math: Math | None = None
    string: String | None = None
    convert: Convert | None = None

    def _needs(self) -> list[str]:
        return [self.type]


class Variable(Part):
    from_field_path: Name


class CombineString(Part):
    fmt: str


class Combine(Part):
    variables: Annotated[list[Variable], Field(min_length=1)]
    strategy: Literal["string"]
    string: CombineString


class Policy(Part):
    from_field_path: Literal["Optional", "Required"] = "Optional"
    to_field_path: Literal[
        "Replace",
        "MergeObjects",
        "MergeObjectsAppendArrays",
        "ForceMergeObjects",
        "ForceMergeObjectsAppendArrays",
        "MergeObject",
        "AppendArray",
    ] = "Replace"


class Patch(Part):
    type: Literal[
        "FromCompositeFieldPath",
        "CombineFromComposite",
        "ToCompositeFieldPath",
        "CombineToComposite",
        "FromEnvironmentFieldPath",
        "CombineFromEnvironment",
        "ToEnvironmentFieldPath",
        "CombineToEnvironment",
        "PatchSet",
    ] = "FromCompositeFieldPath"
    from_field_path: str | None = None
    to_field_path: str | None = None
    combine: Combine | None = None
    transforms: list[Transform] = []
    policy: Policy = Field(default_factory=Policy)
    patch_set_name: str | None = None

    def _needs(self) -> list[str]:
        if self.type == "PatchSet":
            return ["patch_set_name"]
        return ["combine", "to_field_path"] if self.type.startswith("Combine") else ["from_field_path"]


class PatchSet(Part):
    name: Name
    patches: list[Patch] = []


class ConditionMatch(Part):
    type: str = "Ready"
    status: str = "True"


class ReadinessCheck(Part):
    type: Literal["None", "NonEmpty", "MatchString", "MatchInteger", "MatchTrue", "MatchFalse", "MatchCondition"]
    field_path: str | None = None
    match_string: str | None = None
    match_integer: int | None = None
    match_condition: ConditionMatch | None = None

    def _needs(self) -> list[str]:
        if self.type in ("None", "MatchCondition"):
            return []
        return ["field_path", *([to_snake(self.type)] if self.type in ("MatchString", "MatchInteger") else [])]


class CredentialKey(Part):
    name: Name
    key: Name


class ConnectionDetail(Part):
    name: Name
    type: Literal["FromConnectionSecretKey", "FromFieldPath", "FromValue", "FromCredential"]
    from_connection_secret_key: str | None = None
    from_field_path: str | None = None
    value: str | None = None
    from_credential: CredentialKey | None = None

    def _needs(self) -> list[str]:
        return ["value" if self.type == "FromValue" else to_snake(self.type)]


class Template(Part):
    name: Name
    base: dict[str, Any] | None = None
    patches: list[Patch] = []
    connection_details: list[ConnectionDetail] = []
    readiness_checks: list[ReadinessCheck] = []
    check_schema: bool = False
    count_from_field_path: Name | None = None


class Source(Part):
    """Objects to load into the environment. With no kind, it is a requirement that the step declares."""

    name: Name
    api_version: Name | None = None
    kind: Name | None = None
    namespace: Name | None = None
    match_name: Name | None = None
    match_name_from_field_path: Name | None = None
    match_labels: dict[str, str] | None = None
    optional: bool = False


class Environment(Part):
    sources: list[Source] = []
    patches: list[Patch] = []


class SecretReference(Part):
    name: str = ""
    namespace: str = ""
    patches: list[Patch] = []


class Resources(Part):
    api_version: str = ""
    kind: Literal["Resources"] = "Resources"
    metadata: dict[str, Any] | None = None
    resources: list[Template] = []
    patch_sets: list[PatchSet] = []
    environment: Environment = Field(default_factory=Environment)
    write_connection_secret_to_ref: SecretReference | None = None
    ttl: str = ""
    ttl_seconds: Annotated[int, Field(ge=0, le=86_400)] = 60


def parse_input(data: Object) -> Resources:
    try:
        return Resources.model_validate(data)
    except ValidationError as error:
        keys, problem = explain(Resources, data, error)
        raise ComposeError(f"{key_path(['input', *keys])}: {problem}") from None


def needed(value: Any, member: str) -> Any:
    """A member that the chosen type makes necessary."""
    if value is None:
        raise ComposeError(f"{member} is required")
    return value
