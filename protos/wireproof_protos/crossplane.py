"""Fixed facts of the composition function protocol."""

from wireproof_protos.pb import crossplane as pb
from wireproof_protos.rpc import Method

RUN_FUNCTION = Method.of(pb.DESCRIPTOR, "FunctionRunnerService", "RunFunction")
RUN_FUNCTION_V1BETA1 = RUN_FUNCTION.in_package("apiextensions.fn.proto.v1beta1")

DEFAULT_PORT = 9443
MAX_MESSAGE_BYTES = 4 * 1024 * 1024
RECONCILE_SECONDS = 120.0
CERTS_DIR_VARIABLE = "TLS_SERVER_CERTS_DIR"
CERTIFICATE_FILES = ("tls.crt", "tls.key", "ca.crt")

RESOURCE_NAME_ANNOTATION = "crossplane.io/composition-resource-name"
COMPOSITE_LABEL = "crossplane.io/composite"
CLAIM_LABELS = ("crossplane.io/claim-name", "crossplane.io/claim-namespace")
CONNECTION_SECRET_TYPE = "connection.crossplane.io/v1alpha1"
WATCHED_RESOURCE = "ops.crossplane.io/watched-resource"
RESERVED_CONDITIONS = frozenset({"Ready", "Synced", "Healthy", "UpToDate", "Responsive"})


def fatal_result(response: pb.RunFunctionResponse) -> pb.Result | None:
    return next((result for result in response.results if result.severity == pb.SEVERITY_FATAL), None)
