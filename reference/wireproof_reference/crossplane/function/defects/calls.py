"""Defects in how calls are dispatched, timed and survived."""

from collections.abc import Sequence
from typing import Any

from google.protobuf.unknown_fields import UnknownFieldSet

from wireproof_protos.crossplane import RUN_FUNCTION, RUN_FUNCTION_V1BETA1, fatal_result
from wireproof_protos.pb import crossplane as pb
from wireproof_protos.wellknown import from_struct
from wireproof_reference.calls import Call, Cancel, Failure, Reply
from wireproof_reference.core import Effect, Event, Peer, Received, Send, SetTimer, TimerFired
from wireproof_reference.crossplane.function.core import FunctionCore
from wireproof_reference.crossplane.function.defects.registry import Request, Response, core_defect
from wireproof_reference.panics import panic


class _Refusing(FunctionCore):
    """Answers some calls with a gRPC error."""

    def refusal(self, call: Call) -> tuple[str, str] | None:
        return None

    def serve(self, peer: Peer, call: Call, now: float) -> Sequence[Effect]:
        refusal = self.refusal(call)
        return [Send(peer, Failure(call.id, *refusal))] if refusal else super().serve(peer, call, now)


class _Waiting(FunctionCore):
    """Waits for something outside, such as a cloud API, before it answers."""

    seconds = 0.02

    def __init__(self) -> None:
        self.waiting: dict[Any, tuple[Peer, Call]] = {}

    def serve(self, peer: Peer, call: Call, now: float) -> Sequence[Effect]:
        self.waiting[call.id] = peer, call
        return [SetTimer(call.id, self.seconds)]

    def handle(self, event: Event, now: float) -> Sequence[Effect]:
        if isinstance(event, TimerFired):
            peer, call = self.waiting.pop(event.key)
            return [Send(peer, Reply(call.id, self.respond(call.body)))]
        return super().handle(event, now)


@core_defect("v1-not-found", "XFN-RPC-001")
class V1NotFound(_Refusing):
    """Serves v1beta1 only, behind a router that answers NOT_FOUND for other methods."""

    def refusal(self, call: Call) -> tuple[str, str] | None:
        return ("NOT_FOUND", "no route") if call.method == RUN_FUNCTION else None


@core_defect("v1beta1-only", "XFN-RPC-002")
class BetaOnly(FunctionCore):
    """Was built before v1 existed."""

    methods = (RUN_FUNCTION_V1BETA1,)


@core_defect("v1-only", "XFN-RPC-003")
class V1Only(FunctionCore):
    """Does not serve v1beta1."""

    methods = (RUN_FUNCTION,)


@core_defect("lossy-v1beta1", "XFN-RPC-004")
class LossyBeta(FunctionCore):
    """Converts responses to v1beta1 field by field, and misses the context."""

    def serve(self, peer: Peer, call: Call, now: float) -> Sequence[Effect]:
        response = self.respond(call.body)
        if call.method == RUN_FUNCTION_V1BETA1:
            response.ClearField("context")
        return [Send(peer, Reply(call.id, response))]


@core_defect("rejects-unknown-fields", "XFN-RPC-005")
class RejectsUnknownFields(_Refusing):
    """Decodes strictly."""

    def refusal(self, call: Call) -> tuple[str, str] | None:
        return ("INVALID_ARGUMENT", "unknown field") if len(UnknownFieldSet(call.body)) else None


@core_defect("closed-capability-enum", "XFN-RPC-006")
class ClosedCapabilityEnum(_Refusing):
    """Maps capabilities onto an enum with no room for new values."""

    def refusal(self, call: Call) -> tuple[str, str] | None:
        unknown = set(call.body.meta.capabilities) - set(pb.Capability.values())
        return ("UNKNOWN", f"{min(unknown)} is not a valid Capability") if unknown else None


@core_defect("waits-for-ever", "XFN-RPC-007", slow=True)
class WaitsForEver(_Waiting):
    """Calls a service that never answers, with no deadline."""

    seconds = 86_400.0


@core_defect("cold-start", "XFN-RPC-008", slow=True)
class ColdStart(_Waiting):
    """Loads its modules during the first call, which takes 11 s."""

    seconds = 11.0

    def respond(self, request: Request) -> Response:
        self.seconds = 0.0
        return super().respond(request)


@core_defect("shared-request", "XFN-RPC-011")
class SharedRequest(_Waiting):
    """Keeps the current request in a member of the service while it waits."""

    def serve(self, peer: Peer, call: Call, now: float) -> Sequence[Effect]:
        self._current = call.body
        return super().serve(peer, call, now)

    def respond(self, request: Request) -> Response:
        return super().respond(self._current)


@core_defect("shared-composite", "XFN-RPC-011")
class SharedComposite(_Waiting):
    """Keeps the spec of the current XR in a member of the service while it waits."""

    def serve(self, peer: Peer, call: Call, now: float) -> Sequence[Effect]:
        self._spec = call.body.observed.composite.resource.fields.get("spec")
        return super().serve(peer, call, now)

    def respond(self, request: Request) -> Response:
        mixed = Request()
        mixed.CopyFrom(request)
        if self._spec and request.HasField("observed"):
            mixed.observed.composite.resource.fields["spec"].CopyFrom(self._spec)
        return super().respond(mixed)


@core_defect("panics-on-cancel", "XFN-ROB-005")
class PanicsOnCancel(_Waiting):
    """Treats a cancelled context as an error that cannot happen."""

    def handle(self, event: Event, now: float) -> Sequence[Effect]:
        if isinstance(event, Received) and isinstance(event.message, Cancel):
            panic("context canceled")
        return super().handle(event, now)


@core_defect("panics-on-foreign-input", "XFN-ROB-002")
class PanicsOnForeignInput(FunctionCore):
    """Looks up its handler by the input's kind, and calls it without checking that there is one."""

    def respond(self, request: Request) -> Response:
        if request.input.fields and request.input.fields["kind"].string_value != "Resources":
            panic("invalid memory address or nil pointer dereference")
        return super().respond(request)


@core_defect("input-errors-as-status", "XFN-ROB-003")
class InputErrorsAsStatus(_Refusing):
    """Lets an exception from parsing the input escape its handler."""

    def refusal(self, call: Call) -> tuple[str, str] | None:
        fatal = fatal_result(self.respond(call.body))
        return ("UNKNOWN", fatal.message) if fatal and fatal.message.startswith("input") else None


@core_defect("needs-context", "XFN-ROB-004")
class NeedsContext(_Refusing):
    """Writes to the context without checking that there is one."""

    def refusal(self, call: Call) -> tuple[str, str] | None:
        return None if call.body.HasField("context") else ("UNKNOWN", "cannot set properties of undefined")


@core_defect("unchecked-type-assertion", "XFN-ROB-006")
class UncheckedTypeAssertion(FunctionCore):
    """Asserts that each resource of its input is an object."""

    def respond(self, request: Request) -> Response:
        resources = from_struct(request.input).get("resources")
        if isinstance(resources, list) and not all(isinstance(each, dict) for each in resources):
            panic("interface conversion: interface {} is not map[string]interface {}")
        return super().respond(request)


@core_defect("trusts-the-api-server", "XFN-ROB-001")
class TrustsTheApiServer(FunctionCore):
    """Asserts that the XR's spec is an object."""

    def respond(self, request: Request) -> Response:
        spec = request.observed.composite.resource.fields.get("spec")
        if spec and not spec.HasField("struct_value"):
            panic("interface conversion: interface {} is not map[string]interface {}")
        return super().respond(request)


@core_defect("panics-without-observed", "XFN-OPS-001")
class PanicsWithoutObserved(FunctionCore):
    """Its readiness step reads the observed state without checking that there is one."""

    def respond(self, request: Request) -> Response:
        if not request.input.fields and not request.HasField("observed"):
            panic("invalid memory address or nil pointer dereference")
        return super().respond(request)


@core_defect("takes-first-item", "XFN-REQ-005")
class TakesFirstItem(_Refusing):
    """Reads the first item of each answer without checking that there is one."""

    def refusal(self, call: Call) -> tuple[str, str] | None:
        empty = any(not found.items for found in call.body.required_resources.values())
        return ("UNKNOWN", "list index out of range") if empty else None


@core_defect("memoises-by-tag", "XFN-TAG-003")
class MemoisesByTag(FunctionCore):
    """Trusts that equal tags mean equal requests."""

    def __init__(self) -> None:
        self._by_tag: dict[str, Response] = {}

    def respond(self, request: Request) -> Response:
        if not request.meta.tag:
            return super().respond(request)
        return self._by_tag.setdefault(request.meta.tag, super().respond(request))
