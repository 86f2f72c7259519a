"""grpcio's own health server, or a broken variant: `python server.py ADDRESS [VARIANT]`. SIGUSR1 flips its status."""

import itertools
import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import grpc
from grpc_health.v1.health import HealthServicer
from grpc_health.v1.health_pb2 import HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import add_HealthServicer_to_server

SERVING, NOT_SERVING = HealthCheckResponse.SERVING, HealthCheckResponse.NOT_SERVING


class ForgetsTheStatus(HealthServicer):
    def Check(self, request, context):
        super().Check(request, context)
        return HealthCheckResponse()


class NoOverallStatus(HealthServicer):
    def Check(self, request, context):
        if not request.service:
            context.abort(grpc.StatusCode.NOT_FOUND, "name a service")
        return super().Check(request, context)


class AlwaysServing(HealthServicer):
    def Check(self, request, context):
        request.service = ""
        return super().Check(request, context)


class DiesOnUnknownNames(HealthServicer):
    def Check(self, request, context):
        if request.service not in ("", "shop.Cart"):
            os._exit(2)
        return super().Check(request, context)


class NoWatch(HealthServicer):
    def Watch(self, request, context):
        context.abort(grpc.StatusCode.UNIMPLEMENTED, "use Check")


class OnlyChanges(HealthServicer):
    def Watch(self, request, context):
        return itertools.islice(super().Watch(request, context), 1, None)


class WatchNotFound(HealthServicer):
    def Watch(self, request, context):
        if request.service not in ("", "shop.Cart"):
            context.abort(grpc.StatusCode.NOT_FOUND, "no such service")
        return super().Watch(request, context)


class OneShot(HealthServicer):
    def Watch(self, request, context):
        return itertools.islice(super().Watch(request, context), 1)


class NeverUpdates(HealthServicer):
    def Watch(self, request, context):
        answers = super().Watch(request, context)
        yield next(answers)
        list(answers)


if __name__ == "__main__":
    address, variant = (*sys.argv[1:], "HealthServicer")[:2]
    # The variants wrap the blocking form of Watch.
    servicer = globals()[variant](experimental_non_blocking=variant == "HealthServicer")
    server = grpc.server(ThreadPoolExecutor(8))
    statuses = itertools.cycle([SERVING, NOT_SERVING])

    def flip(*_):
        status = next(statuses)
        for service in ("", "shop.Cart"):
            servicer.set(service, status)

    flip()
    signal.signal(signal.SIGUSR1, flip)
    add_HealthServicer_to_server(servicer, server)
    server.add_insecure_port(address)
    server.start()
    server.wait_for_termination()
