"""The three places where a function can go wrong: its response, its core and its server."""

from collections.abc import Callable
from functools import partial

from wireproof_protos.pb import crossplane as pb
from wireproof_reference.crossplane.function.core import FunctionCore
from wireproof_reference.crossplane.function.server import FunctionServer
from wireproof_reference.defects import Defects

Request = pb.RunFunctionRequest
Response = pb.RunFunctionResponse
Build = Callable[..., FunctionServer]

DEFECTS: Defects[Build] = Defects("crossplane")


def _with_server(server: type[FunctionServer]) -> Build:
    return server


def _with_core(core: type[FunctionCore]) -> Build:
    return partial(FunctionServer, make_core=core)


def rewriting(rewrite: Callable[[Request, Response], None]) -> type[FunctionCore]:
    class Rewriting(FunctionCore):
        def respond(self, request: Request) -> Response:
            response = super().respond(request)
            rewrite(request, response)
            return response

    return Rewriting


def _with_rewrite(rewrite: Callable[[Request, Response], None]) -> Build:
    return _with_core(rewriting(rewrite))


server_defect = DEFECTS.marker(_with_server)
core_defect = DEFECTS.marker(_with_core)
response_defect = DEFECTS.marker(_with_rewrite)
