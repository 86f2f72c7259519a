"""One XR on the real control plane, with the test in the part of its providers."""

import copy
import shlex
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import grpc

from interop.control_plane.kubernetes import Kubernetes, named, until
from interop.control_plane.plane import ControlPlane
from wireproof_conformance.engine import reference_command
from wireproof_conformance.engine.process import Process
from wireproof_conformance.engine.sockets import free_address, refusal
from wireproof_protos.crossplane import CERTIFICATE_FILES, CERTS_DIR_VARIABLE, RESOURCE_NAME_ANNOTATION, RUN_FUNCTION
from wireproof_protos.pb import crossplane as pb
from wireproof_protos.wellknown import Object
from wireproof_reference.crossplane.caller.statuses import TIME
from wireproof_reference.crossplane.function.compose import respond
from wireproof_reference.crossplane.objects import condition_status, conditions, dig, mapping, text

Rewrite = Callable[[pb.RunFunctionRequest, pb.RunFunctionResponse], object]

_STARTING = ("valid function pipeline", "no compatible CompositionRevisions", "no active FunctionRevision")
"""What an XR says while Crossplane's caches catch up with a new Composition."""


def serve_reference(plane: ControlPlane, function: str, defect: str | None = None) -> Process:
    """`wireproof serve crossplane` as in its pod: no flag, and the certificates that Crossplane issued."""
    address = free_address()
    command = shlex.split(reference_command("crossplane", "--address", str(address), defect=defect))
    process = plane.start(command, {CERTS_DIR_VARIABLE: str(plane.function_certificates)})
    until(lambda: not refusal(address) or process.exit_status is not None)
    plane.register(function, address.port)
    return process


def serve_rewriting(plane: ControlPlane, function: str, rewrite: Rewrite) -> grpc.Server:
    """The reference in this process, with a last word on each response. It serves while the result is kept."""

    def answer(payload: bytes, context: object) -> bytes:
        request = pb.RunFunctionRequest.FromString(payload)
        rewrite(request, response := respond(request))
        return response.SerializeToString()

    certificate, key, authority = ((plane.function_certificates / name).read_bytes() for name in CERTIFICATE_FILES)
    handlers: dict[str, grpc.RpcMethodHandler[bytes, bytes]] = {
        RUN_FUNCTION.name: grpc.unary_unary_rpc_method_handler(answer)
    }
    service = grpc.method_handlers_generic_handler(RUN_FUNCTION.path[1:].partition("/")[0], handlers)
    server = grpc.server(ThreadPoolExecutor(4), [service])
    port = server.add_secure_port("127.0.0.1:0", grpc.ssl_server_credentials([(key, certificate)], authority, True))
    server.start()
    plane.register(function, port)
    return server


class Composite:
    def __init__(self, plane: ControlPlane, body: Object) -> None:
        self.api = plane.api
        until(lambda: self.api.serves(body))
        self.created = self.api.create(body)
        self.name = text(body, "metadata", "name")

    @property
    def body(self) -> Object:
        return self.api.get(self.created)

    @property
    def ready(self) -> bool:
        return condition_status(self.body, "Ready") == "True"

    @property
    def own_conditions(self) -> list[Object]:
        """Without one from the start, which stays for good if no later status is accepted."""
        return [each for each in conditions(self.body) if not _is_from_the_start(each)]

    @property
    def references(self) -> list[Object]:
        return machinery(self.body).get("resourceRefs") or []

    @property
    def resources(self) -> dict[str, Object]:
        """By key, without those that are being deleted."""
        namespace = text(self.created, "metadata", "namespace")
        found = (
            self.api.get(named(each["apiVersion"], each["kind"], each["name"], each.get("namespace", namespace)))
            for each in self.references
            if each.get("apiVersion")
        )
        living = (body for body in found if body and not dig(body, "metadata", "deletionTimestamp"))
        return {text(body, "metadata", "annotations", RESOURCE_NAME_ANNOTATION): body for body in living}

    @property
    def events(self) -> list[str]:
        selector = f"involvedObject.uid={self.created['metadata']['uid']}"
        return [event.get("message", "") for event in self.api.find(named("v1", "Event"), fieldSelector=selector)]

    def history(self) -> list[Object]:
        """Every state up to now. One short watch may end before a busy server has sent them all."""
        states, now = [self.created], _version(self.body)

        def has_caught_up() -> bool:
            states.extend(self.api.changes(self.created, states[-1], fieldSelector=f"metadata.name={self.name}"))
            return now in map(_version, states)

        until(has_caught_up, lambda: states[-1])
        return states

    def until(self, holds: Callable[[], object]) -> None:
        until(holds, lambda: (self.body.get("status"), sorted(self.resources)))

    def synced(self) -> Object:
        """The condition Synced, once it speaks of the XR as it is now."""

        def current() -> Object | None:
            body = self.body
            found = next((each for each in conditions(body) if each["type"] == "Synced"), {})
            is_current = found.get("observedGeneration") == body["metadata"]["generation"]
            return found if is_current and not _is_from_the_start(found) else None

        return until(current, lambda: self.body)

    def fails_with(self, words: str) -> None:
        self.until(lambda: (found := self.synced())["status"] == "False" and words in found["message"])

    def resource(self, key: str) -> Object:
        return until(lambda: self.resources.get(key), lambda: (key, self.body))

    def provide(self, key: str, *, ready: bool = True, **status: object) -> Object:
        condition = {"type": "Ready", "status": str(ready), "reason": "Provided", "lastTransitionTime": TIME}
        return self.api.patch(self.resource(key), {"status": {"conditions": [condition], **status}}, "/status")

    def pause(self) -> None:
        """For one that would keep Crossplane busy for ever."""
        self.api.patch(self.created, {"metadata": {"annotations": {"crossplane.io/paused": "true"}}})

    def reports(self, words: str) -> None:
        self.until(lambda: any(words in event for event in self.events))

    def delete_until(self, key: str, holds: Callable[[], object]) -> None:
        """A reconcile that is under way puts the resource back without seeing it gone, so once may not do."""

        def deleted() -> object:
            if not holds() and (resource := self.resources.get(key)):
                self.api.delete(resource)
                time.sleep(1)
            return holds()

        self.until(deleted)

    def lacks(self, resource: Object) -> bool:
        """Whether this very object is gone."""
        return bool(dig(self.api.get(resource), "metadata", "uid") != resource["metadata"]["uid"])

    def loses(self, resource: Object) -> None:
        self.until(lambda: self.lacks(resource))


def _version(body: Object) -> str:
    return text(body, "metadata", "resourceVersion")


def _is_from_the_start(condition: Object) -> bool:
    return any(words in text(condition, "message") for words in _STARTING)


def add_composition(api: Kubernetes, composition: Object) -> None:
    """Returns once an XR can use it without a failed reconcile first."""
    api.create(composition)
    revisions = named(composition["apiVersion"], "CompositionRevision")
    selector = f"crossplane.io/composition-name={composition['metadata']['name']}"
    until(
        lambda: any(
            condition_status(each, "ValidPipeline") == "True" for each in api.find(revisions, labelSelector=selector)
        )
    )


def machinery(composite: Object) -> Object:
    return mapping(composite, "spec", "crossplane") or mapping(composite, "spec")


def renamed(body: Object, name: str) -> Object:
    copied = copy.deepcopy(body)
    copied["metadata"]["name"] = name
    return copied


@dataclass(frozen=True)
class Trial:
    name: str
    requirements: tuple[str, ...]
    """Those whose consequence it shows."""
    run: Callable[[ControlPlane], None]
    slow: bool = False
    """It waits for Crossplane's deadline, so it starts first."""

    def __str__(self) -> str:
        return "-".join((*self.requirements, self.name))
