"""What the function asks its caller to fetch, and how it reads the answers."""

from wireproof_protos.pb import crossplane as pb
from wireproof_protos.plumbing.validation import key_path
from wireproof_protos.wellknown import Object, from_struct
from wireproof_reference.crossplane.function import fieldpath, spec
from wireproof_reference.crossplane.function.errors import ComposeError
from wireproof_reference.crossplane.function.spec import needed
from wireproof_reference.crossplane.objects import text


def lacks(request: pb.RunFunctionRequest, capability: pb.Capability.ValueType) -> bool:
    """A caller that lists no capabilities may still have them."""
    listed = request.meta.capabilities
    return pb.CAPABILITY_CAPABILITIES in listed and capability not in listed


class Lookups:
    """Writes each requirement into the response on every call, whether or not it is answered yet."""

    def __init__(self, request: pb.RunFunctionRequest, response: pb.RunFunctionResponse) -> None:
        self._request = request
        self._response = response

    def load(self, source: spec.Source, composite: Object, environment: Object) -> bool:
        """Puts the objects in the environment under the source's name. False until they are fetched."""
        request, by_name = self._request, source.match_labels is None
        if source.kind:
            self._ask(source, composite)
        answers = request.required_resources if source.name in request.required_resources else request.extra_resources
        if source.name not in answers:
            if not source.kind:
                raise ComposeError(f"the step declares no required resource {source.name}")
            return False
        found = [from_struct(item.resource) for item in answers[source.name].items]
        if not found and not source.optional:
            raise ComposeError(f"nothing matches the source {source.name}")
        if found or not by_name:
            environment[source.name] = found[0] if by_name else found
        return True

    def _ask(self, source: spec.Source, composite: Object) -> None:
        api_version = needed(source.api_version, "apiVersion")
        selector = pb.ResourceSelector(api_version=api_version, kind=source.kind or "", namespace=source.namespace)
        if source.match_labels is not None:
            selector.match_labels.CopyFrom(pb.MatchLabels(labels=source.match_labels))
        else:
            path = source.match_name_from_field_path
            name = fieldpath.read(composite, path) if path else needed(source.match_name, "matchName")
            if not (isinstance(name, str) and name):
                raise ComposeError(f"the source {source.name} needs a name at {path}")
            selector.match_name = name

        requirements, capabilities = self._response.requirements, self._request.meta.capabilities
        if not lacks(self._request, pb.CAPABILITY_REQUIRED_RESOURCES):
            requirements.resources[source.name].CopyFrom(selector)
        if pb.CAPABILITY_REQUIRED_RESOURCES not in capabilities and not source.namespace:
            # Crossplane 1.x knows only this channel, and no namespaces.
            requirements.extra_resources[source.name].CopyFrom(selector)
        elif source.name not in requirements.resources:
            raise ComposeError(f"this Crossplane cannot fetch the namespaced source {source.name}")

    def schema_violation(self, body: Object) -> str | None:
        """How a resource breaks the schema of its kind, if the caller has supplied one."""
        if lacks(self._request, pb.CAPABILITY_REQUIRED_SCHEMAS):
            return None
        selector = pb.SchemaSelector(api_version=text(body, "apiVersion"), kind=text(body, "kind"))
        key = f"{selector.api_version}/{selector.kind}"
        self._response.requirements.schemas[key].CopyFrom(selector)
        answer = self._request.required_schemas.get(key)
        return _violation(body, from_struct(answer.openapi_v3)) if answer and answer.HasField("openapi_v3") else None


def _violation(body: Object, schema: Object) -> str | None:
    import jsonschema
    import referencing

    # An empty registry keeps a $ref from being fetched over the network.
    validator = jsonschema.Draft4Validator(schema, registry=referencing.Registry())
    try:
        errors = sorted(validator.iter_errors(body), key=lambda error: error.json_path)
    except Exception as error:  # The schema is the caller's, and may be anything.
        raise ComposeError(f"its schema cannot be applied: {error}") from None
    return f"{key_path(list(errors[0].absolute_path)) or 'the resource'}: {errors[0].message}" if errors else None
