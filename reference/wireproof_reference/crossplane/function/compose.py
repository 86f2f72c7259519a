"""One response, built from one request."""

import contextlib
import copy
from collections.abc import Iterator
from functools import lru_cache

from wireproof_protos.pb import crossplane as pb
from wireproof_protos.wellknown import Duration, Object, Struct, from_struct, to_struct
from wireproof_reference.crossplane.function import connection, fieldpath, readiness, spec
from wireproof_reference.crossplane.function.errors import ComposeError
from wireproof_reference.crossplane.function.gotext import nanoseconds
from wireproof_reference.crossplane.function.lookups import Lookups, lacks
from wireproof_reference.crossplane.function.patches import apply_patch, direction, inline_sets
from wireproof_reference.crossplane.objects import dig, mapping, text

ENVIRONMENT_KEY = "apiextensions.crossplane.io/environment"
DEFAULT_TTL_SECONDS = 60
MAX_COPIES = 10_000


def respond(request: pb.RunFunctionRequest) -> pb.RunFunctionResponse:
    """With an input it composes resources. With none it marks those of earlier steps ready."""
    response = pb.RunFunctionResponse(
        meta=pb.ResponseMeta(tag=request.meta.tag, ttl=Duration(seconds=DEFAULT_TTL_SECONDS)),
        desired=request.desired,
        context=request.context,
    )
    try:
        if "kind" in request.input and request.input["kind"] == "Template":
            from wireproof_reference.crossplane.function import template  # Jinja is slow to import.

            template.render(from_struct(request.input), request, response)
        elif request.input.fields:
            _Composer(_parsed(request.input.SerializeToString(deterministic=True)), request, response).compose()
        else:
            _mark_ready(request, response)
    except ComposeError as error:
        response.results.add(severity=pb.SEVERITY_FATAL, reason="CannotCompose", message=str(error))
    return response


@lru_cache(maxsize=16)
def _parsed(encoded: bytes) -> spec.Resources:
    """Every XR of a Composition brings the same input. Nothing may change the result."""
    return spec.parse_input(from_struct(Struct.FromString(encoded)))


def _mark_ready(request: pb.RunFunctionRequest, response: pb.RunFunctionResponse) -> None:
    observed, desired = request.observed.resources, response.desired.resources
    for key, resource in desired.items():
        undecided = resource.ready == pb.READY_UNSPECIFIED and key in observed
        if undecided and readiness.is_ready(from_struct(observed[key].resource)):
            resource.ready = pb.READY_TRUE
    if desired and not lacks(request, pb.CAPABILITY_CONDITIONS):
        waiting = sorted(key for key, resource in desired.items() if resource.ready != pb.READY_TRUE)
        response.conditions.add(
            type="ResourcesReady",
            status=pb.STATUS_CONDITION_FALSE if waiting else pb.STATUS_CONDITION_TRUE,
            reason="Waiting" if waiting else "AllReady",
            message=f"Waiting for {', '.join(waiting)}" if waiting else None,
            target=pb.TARGET_COMPOSITE_AND_CLAIM,
        )


@contextlib.contextmanager
def _within(place: str) -> Iterator[None]:
    try:
        yield
    except ComposeError as error:
        raise ComposeError(f"{place}: {error}") from None


class _Composer:
    def __init__(self, given: spec.Resources, request: pb.RunFunctionRequest, response: pb.RunFunctionResponse) -> None:
        self._input = given
        self._request = request
        self._response = response
        self._lookups = Lookups(request, response)
        self._is_operation = not request.HasField("observed")
        self._composite = from_struct(request.observed.composite.resource)
        self._desired_composite = from_struct(request.desired.composite.resource)
        self._environment = mapping(from_struct(request.context), ENVIRONMENT_KEY)
        self._details: dict[str, bytes] = {}

    def compose(self) -> None:
        given, response = self._input, self._response
        if not (given.resources or given.environment.patches or given.environment.sources):
            raise ComposeError("the input has no resources and no environment")
        with _within("input.ttl"):
            ttl = nanoseconds(given.ttl or f"{given.ttl_seconds}s")
        response.meta.ttl.seconds, response.meta.ttl.nanos = divmod(ttl, 10**9)
        fetched = [self._lookups.load(s, self._composite, self._environment) for s in given.environment.sources]
        if not all(fetched):
            return

        for number, patch in enumerate(given.environment.patches):
            with _within(f"environment patch {number}"):
                self._patch_environment(patch)
        composed = []
        for template in given.resources:
            with _within(f"resource {template.name}"):
                composed += [key for key in self._keys(template) if self._compose_resource(key, template)]

        response.context[ENVIRONMENT_KEY] = self._environment
        if self._is_operation:
            response.output.update({"resources": composed})
        else:
            self._finish_composite()

    def _patch_environment(self, patch: spec.Patch) -> None:
        if patch.type == "PatchSet":
            raise ComposeError("a patch set cannot be used here")
        if direction(patch) in ("FromComposite", "ToEnvironment"):
            missing = apply_patch(patch, self._composite, self._environment)
        else:
            missing = apply_patch(patch, self._environment, self._desired_composite)
        if missing:
            raise ComposeError(f"the required field {missing} is missing")

    def _keys(self, template: spec.Template) -> list[str]:
        if (path := template.count_from_field_path) is None:
            return [template.name]
        # A missing count is not taken for 0, which would delete every copy.
        count = fieldpath.read(self._composite, path)
        if type(count) is not int or not 0 <= count <= MAX_COPIES:
            raise ComposeError(f"{path} must be a whole number from 0 to {MAX_COPIES:,}")
        return [f"{template.name}-{number}" for number in range(count)]

    def _compose_resource(self, key: str, template: spec.Template) -> bool:
        """False if the resource is withheld."""
        desired = self._response.desired.resources
        if template.base is None and key not in desired:
            raise ComposeError("it has no base, and no earlier step made it")
        body = from_struct(desired[key].resource) if template.base is None else copy.deepcopy(template.base)
        if not (text(body, "apiVersion") and text(body, "kind")):
            raise ComposeError("its base needs an apiVersion and a kind")
        existing = self._request.observed.resources.get(key)
        observed = from_struct(existing.resource) if existing else None
        if observed is not None:
            names = {name: value for name in ("name", "namespace") if (value := text(observed, "metadata", name))}
            body["metadata"] = mapping(body, "metadata") | names
            self._details.update(connection.extract(template, observed, self._request))

        if not self._patch_resource(template, body, observed):
            self._response.desired.composite.ready = pb.READY_FALSE
            return False
        if template.check_schema and (violation := self._lookups.schema_violation(body)):
            raise ComposeError(f"it breaks its schema at {violation}")

        if template.base is not None and key in desired:
            del desired[key]
        desired[key].resource.CopyFrom(to_struct(body))
        if observed is not None and readiness.passes_checks(template.readiness_checks, observed):
            desired[key].ready = pb.READY_TRUE
        elif observed is not None and template.readiness_checks:
            # Left undecided, a later step's automatic readiness would overrule these checks.
            desired[key].ready = pb.READY_FALSE
        elif observed is None and not self._is_operation:
            self._tell(pb.SEVERITY_NORMAL, "Creating", f"Creating {body['kind']} {key}")
        return True

    def _patch_resource(self, template: spec.Template, body: Object, observed: Object | None) -> bool:
        """False if a resource that does not exist yet lacks a required value."""
        for number, patch in enumerate(inline_sets(template.patches, self._input.patch_sets)):
            source, target = {
                "FromComposite": (self._composite, body),
                "FromEnvironment": (self._environment, body),
                "ToComposite": (observed, self._desired_composite),
                "ToEnvironment": (observed, self._environment),
            }[direction(patch)]
            with _within(f"patch {number}"):
                missing = None if source is None else apply_patch(patch, source, target)
            if missing:
                self._tell(pb.SEVERITY_WARNING, "MissingField", f"Resource {template.name} needs {missing}")
                if observed is None:
                    return False
        return True

    def _finish_composite(self) -> None:
        desired = self._response.desired
        identity = {name: text(self._composite, name) for name in ("apiVersion", "kind")}
        desired.composite.resource.CopyFrom(to_struct(self._desired_composite | identity))
        if dig(self._composite, "spec", "crossplane") is None:
            desired.composite.connection_details.update(self._details)
        elif self._details:
            secret = connection.connection_secret(
                self._composite, self._input.write_connection_secret_to_ref, self._details
            )
            key = f"{text(self._composite, 'metadata', 'name')}-connection-secret"
            desired.resources[key].CopyFrom(pb.Resource(resource=to_struct(secret), ready=pb.READY_TRUE))

    def _tell(self, severity: pb.Severity.ValueType, reason: str, message: str) -> None:
        self._response.results.add(severity=severity, reason=reason, message=message, target=pb.TARGET_COMPOSITE)
