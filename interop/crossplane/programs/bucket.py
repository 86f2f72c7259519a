"""A small function on the Python SDK: one bucket for each XR, with a tier that it looks up."""

import click
from crossplane.function import cli, request, resource, response
from crossplane.function.proto.v1 import run_function_pb2 as fnv1
from crossplane.function.proto.v1 import run_function_pb2_grpc


class Bucket(run_function_pb2_grpc.FunctionRunnerService):
    async def RunFunction(self, req, context):
        rsp = response.to(req)
        settings = resource.struct_to_dict(req.input).get("settings")
        if not isinstance(settings, str) or not settings:
            response.fatal(rsp, "the input needs settings: the name of a ConfigMap")
            return rsp

        if request.advertises_capabilities(req) and not request.has_capability(req, fnv1.CAPABILITY_REQUIRED_RESOURCES):
            response.fatal(rsp, "this Crossplane cannot fetch required resources")
            return rsp

        response.require_resources(rsp, "settings", "v1", "ConfigMap", match_name=settings, namespace="default")
        if "settings" not in req.required_resources:
            return rsp
        found = request.get_required_resource(req, "settings")
        if found is None:
            response.fatal(rsp, f"there is no ConfigMap {settings}")
            return rsp

        body = {"apiVersion": "storage.example.org/v1", "kind": "Bucket", "spec": {"tier": found["data"]["tier"]}}
        resource.update(rsp.desired.resources["bucket"], body)
        observed = req.observed.resources.get("bucket")
        if observed and resource.get_condition(observed.resource, "Ready").status == "True":
            rsp.desired.resources["bucket"].ready = fnv1.READY_TRUE
        return rsp


@click.command()
@cli.standard_options
def main(**options):
    cli.run(Bucket(), **options)


if __name__ == "__main__":
    main()
