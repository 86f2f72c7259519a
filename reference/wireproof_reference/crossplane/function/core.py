"""The function as a sans-IO core. It keeps nothing between calls."""

from collections.abc import Sequence

from wireproof_protos.crossplane import RUN_FUNCTION, RUN_FUNCTION_V1BETA1
from wireproof_protos.pb import crossplane as pb
from wireproof_protos.rpc import Method
from wireproof_reference.calls import Call, Reply
from wireproof_reference.core import Effect, Event, Peer, Received, Send
from wireproof_reference.crossplane.function.compose import respond


class FunctionCore:
    methods: tuple[Method, ...] = (RUN_FUNCTION, RUN_FUNCTION_V1BETA1)

    def handle(self, event: Event, now: float) -> Sequence[Effect]:
        if isinstance(event, Received) and isinstance(event.message, Call):
            return self.serve(event.peer, event.message, now)
        return ()

    def serve(self, peer: Peer, call: Call, now: float) -> Sequence[Effect]:
        return [Send(peer, Reply(call.id, self.respond(call.body)))]

    def respond(self, request: pb.RunFunctionRequest) -> pb.RunFunctionResponse:
        return respond(request)
