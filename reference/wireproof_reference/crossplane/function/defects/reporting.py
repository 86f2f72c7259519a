"""Defects in tags, TTLs, results, conditions and requirements."""

from wireproof_protos.crossplane import fatal_result
from wireproof_protos.pb import crossplane as pb
from wireproof_reference.crossplane.function.defects.registry import Request, Response, response_defect


def _fail(response: Response, message: str) -> None:
    response.results.add(severity=pb.SEVERITY_FATAL, message=message)


@response_defect("fatal-without-tag", "XFN-TAG-001")
def fatal_without_tag(request: Request, response: Response) -> None:
    """Its error path builds a new response and forgets the tag."""
    if fatal_result(response):
        response.ClearField("meta")


@response_defect("needs-a-tag", "XFN-TAG-002")
def needs_a_tag(request: Request, response: Response) -> None:
    """Validates the tag as a SHA-256 digest."""
    if len(request.meta.tag) != 64:
        _fail(response, "malformed tag")


@response_defect("no-ttl", "XFN-TTL-001")
def no_ttl(request: Request, response: Response) -> None:
    """Never sets a TTL."""
    response.meta.ClearField("ttl")


@response_defect("ttl-minus-one", "XFN-TTL-002")
def ttl_minus_one(request: Request, response: Response) -> None:
    """Says "do not cache" with a TTL of minus one second."""
    response.meta.ttl.seconds = -1


@response_defect("no-severity", "XFN-RES-001")
def no_severity(request: Request, response: Response) -> None:
    """Takes the zero value of severity to mean NORMAL."""
    for result in response.results:
        if result.severity == pb.SEVERITY_NORMAL:
            result.ClearField("severity")


@response_defect("message-in-reason", "XFN-RES-002")
def message_in_reason(request: Request, response: Response) -> None:
    """Swaps the message and the reason of its results."""
    for result in response.results:
        result.message, result.reason = result.reason, result.message


@response_defect("chatty", "XFN-RES-003")
def chatty(request: Request, response: Response) -> None:
    """Announces its success on every call."""
    response.results.add(severity=pb.SEVERITY_NORMAL, message="The function ran")


@response_defect("integers-only", "XFN-RES-004")
def integers_only(request: Request, response: Response) -> None:
    """Expects the numbers of the XR's spec as integers, though a Struct holds doubles."""
    spec = request.observed.composite.resource.fields.get("spec")
    for name, value in sorted(spec.struct_value.fields.items()) if spec else ():
        if value.HasField("number_value"):
            _fail(response, f"spec.{name}: expected int64, got float64")


@response_defect("condition-without-reason", "XFN-CND-001")
def condition_without_reason(request: Request, response: Response) -> None:
    """Gives a reason only when a condition is false."""
    for condition in response.conditions:
        if condition.status == pb.STATUS_CONDITION_TRUE:
            condition.ClearField("reason")


@response_defect("condition-status-as-bool", "XFN-CND-002")
def condition_status_as_bool(request: Request, response: Response) -> None:
    """Casts a boolean to the status enum."""
    for condition in response.conditions:
        condition.status = pb.Status.ValueType(int(condition.status == pb.STATUS_CONDITION_TRUE))


@response_defect("sets-ready-condition", "XFN-CND-003")
def sets_ready_condition(request: Request, response: Response) -> None:
    """Reports readiness as the condition Ready."""
    for condition in response.conditions:
        condition.type = "Ready"


@response_defect("logs-credentials", "XFN-SEC-001")
def logs_credentials(request: Request, response: Response) -> None:
    """Appends the credentials in use to its results, as an aid to debugging."""
    values = [value for given in request.credentials.values() for value in given.credential_data.data.values()]
    for result in response.results:
        result.message += "".join(f" (using {value.decode(errors='replace')})" for value in values)


@response_defect("retries-under-new-keys", "XFN-REQ-001")
def retries_under_new_keys(request: Request, response: Response) -> None:
    """When nothing is found it asks again under another key, without end."""
    missing = [key for key, found in request.required_resources.items() if not found.items]
    if missing and response.requirements.resources:
        selector = next(iter(response.requirements.resources.values()))
        response.requirements.resources[f"{max(missing, key=len)}-retry"].CopyFrom(selector)
        response.ClearField("results")


@response_defect("stops-asking", "XFN-REQ-002")
def stops_asking(request: Request, response: Response) -> None:
    """Asks only for what it does not have yet."""
    for key, found in request.required_resources.items():
        if found.items and key in response.requirements.resources:
            del response.requirements.resources[key]


@response_defect("selector-without-version", "XFN-REQ-003")
def selector_without_version(request: Request, response: Response) -> None:
    """Sends the API group as api_version, which is empty for core kinds."""
    for selector in response.requirements.resources.values():
        selector.api_version = selector.api_version.rpartition("/")[0]


@response_defect("selects-everything", "XFN-REQ-004")
def selects_everything(request: Request, response: Response) -> None:
    """Fetches every object of the kind, with no name and no labels."""
    for selector in response.requirements.resources.values():
        selector.ClearField("match")


@response_defect("fatal-before-fetch", "XFN-REQ-006")
def fatal_before_fetch(request: Request, response: Response) -> None:
    """Treats "not fetched yet" as "not found"."""
    for key in set(response.requirements.resources) - set(request.required_resources):
        _fail(response, f"{key} was not found")


@response_defect("refuses-unrequested-keys", "XFN-REQ-007")
def refuses_unrequested_keys(request: Request, response: Response) -> None:
    """Insists that it is sent exactly what it asked for."""
    asked = set(response.requirements.resources)
    for key in set(request.required_resources) - asked if asked else ():
        _fail(response, f"unexpected required resource {key}")


@response_defect("waits-for-schemas", "XFN-REQ-008")
def waits_for_schemas(request: Request, response: Response) -> None:
    """Composes nothing until it has its schemas, even from a caller that says it has none."""
    added = set(response.desired.resources) - set(request.desired.resources)
    for key in added if not request.required_schemas and request.HasField("observed") else ():
        body = response.desired.resources.pop(key).resource
        selector = pb.SchemaSelector(api_version=str(body["apiVersion"]), kind=str(body["kind"]))
        if not response.requirements.schemas:
            response.requirements.schemas[f"{selector.api_version}/{selector.kind}"].CopyFrom(selector)
        response.ClearField("results")
