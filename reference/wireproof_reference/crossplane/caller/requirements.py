"""The requirements loop: one step is called again until it asks for nothing new."""

import hashlib
from collections.abc import Sequence
from enum import Enum

from wireproof_protos.crossplane import fatal_result
from wireproof_protos.pb import crossplane as pb
from wireproof_reference.crossplane.caller.cluster import Cluster

MAX_CALLS = 6

CAPABILITIES = (
    pb.CAPABILITY_CAPABILITIES,
    pb.CAPABILITY_REQUIRED_RESOURCES,
    pb.CAPABILITY_CREDENTIALS,
    pb.CAPABILITY_CONDITIONS,
    pb.CAPABILITY_REQUIRED_SCHEMAS,
)

_ANSWERS = ("required_resources", "extra_resources", "required_schemas")


def copy_of(request: pb.RunFunctionRequest) -> pb.RunFunctionRequest:
    copy = pb.RunFunctionRequest()
    copy.CopyFrom(request)
    return copy


def attach_meta(request: pb.RunFunctionRequest, capabilities: Sequence[pb.Capability.ValueType] = CAPABILITIES) -> None:
    """The tag is a hash of everything but `meta`."""
    request.ClearField("meta")
    tag = hashlib.sha256(request.SerializeToString(deterministic=True)).hexdigest()
    request.meta.CopyFrom(pb.RequestMeta(tag=tag, capabilities=capabilities))


def supply(request: pb.RunFunctionRequest, requirements: pb.Requirements, cluster: Cluster) -> None:
    """Answer each selector through its own channel. Raises LookUpError."""
    for key, selector in requirements.resources.items():
        request.required_resources[key].CopyFrom(cluster.resources(selector))
    for key, selector in requirements.extra_resources.items():
        request.extra_resources[key].CopyFrom(cluster.resources(selector))
    for key, schema in requirements.schemas.items():
        request.required_schemas[key].CopyFrom(cluster.schema(schema))


class Progress(Enum):
    AGAIN = "call again with the new request"
    FINAL = "this response counts"
    UNSTABLE = "the requirements did not stabilise"


class RequirementsLoop:
    def __init__(self, request: pb.RunFunctionRequest, cluster: Cluster, *, shortcut: bool = True) -> None:
        """`shortcut` ends at the first call if it already held what it asks for, as Crossplane 2.4.3 does."""
        self.request = request
        self._first = request
        self._cluster = cluster
        self._shortcut = shortcut
        self._previous: pb.Requirements | None = None
        self._calls = 0

    def advance(self, response: pb.RunFunctionResponse) -> Progress:
        """Take the response to `request`. Raises LookUpError."""
        self._calls += 1
        # Absent and empty requirements are not equal.
        asked = response.requirements if response.HasField("requirements") else None
        if fatal_result(response) or asked == self._previous:
            return Progress.FINAL

        # The tag and the desired state stay those of the first call.
        following = copy_of(self._first)
        following.ClearField("extra_resources")
        supply(following, response.requirements, self._cluster)
        held = all(dict(getattr(following, name)) == dict(getattr(self.request, name)) for name in _ANSWERS)
        if self._shortcut and self._calls == 1 and held:
            return Progress.FINAL
        if self._calls == MAX_CALLS:
            return Progress.UNSTABLE

        following.ClearField("context")
        if response.HasField("context"):
            following.context.CopyFrom(response.context)
        self.request, self._previous = following, asked
        return Progress.AGAIN
