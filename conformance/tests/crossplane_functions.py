"""Small composition functions that run inside the test's process."""

import base64
import contextlib
from concurrent.futures import ThreadPoolExecutor

import grpc
import yaml

from wireproof_protos.crossplane import RUN_FUNCTION
from wireproof_protos.pb import crossplane as pb
from wireproof_protos.wellknown import from_struct


@contextlib.contextmanager
def serving(function):
    """Serves `function(request, response)`, where the response starts as a correct, empty answer."""

    def handler(payload, context):
        request = pb.RunFunctionRequest.FromString(payload)
        meta = {"tag": request.meta.tag, "ttl": {"seconds": 600}}
        response = pb.RunFunctionResponse(meta=meta, desired=request.desired, context=request.context)
        function(request, response)
        return response.SerializeToString()

    server = grpc.server(ThreadPoolExecutor(4))
    service, _, name = RUN_FUNCTION.path[1:].partition("/")
    handlers = {name: grpc.unary_unary_rpc_method_handler(handler)}
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(service, handlers)])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        yield f"127.0.0.1:{port}"
    finally:
        server.stop(None)


def write_example(folder, *, secret=None, **given):
    """A folder as for `crossplane render`, whose one step has this input."""
    xr = {"apiVersion": "example.org/v1", "kind": "XR"}
    step = {"step": "one", "functionRef": {"name": "fn"}, "input": {"kind": "Input", **given}}
    documents = {
        "xr": xr | {"metadata": {"name": "app"}},
        "composition": {"kind": "Composition", "spec": {"compositeTypeRef": xr, "pipeline": [step]}},
    }
    if secret:
        name = {"namespace": "ns", "name": "db"}
        step["credentials"] = [{"name": "db", "source": "Secret", "secretRef": name}]
        data = {"key": base64.b64encode(secret.encode()).decode()}
        documents["credentials"] = {"apiVersion": "v1", "kind": "Secret", "metadata": name, "data": data}
    folder.mkdir(parents=True, exist_ok=True)
    for name, document in documents.items():
        (folder / f"{name}.yaml").write_text(yaml.safe_dump(document))
    return folder


def obedient(request, response):
    """Misbehaves as its input says."""
    does = from_struct(request.input).get("does")
    if does == "refuse":
        response.results.add(severity=pb.SEVERITY_FATAL, message="no such size")
    elif does == "leak":
        secret = request.credentials["db"].credential_data.data["key"].decode()
        response.results.add(severity=pb.SEVERITY_WARNING, message=f"cannot log in with {secret}")
    elif does == "drop-ttl":
        response.meta.ClearField("ttl")
    elif does == "drop-context":
        response.ClearField("context")
    body = {"apiVersion": "example.org/v1", "kind": "Thing", "metadata": {"name": "thing"}}
    response.desired.resources["thing"].resource.update(body)
