"""Our function composes what the real function-patch-and-transform composes."""

import contextlib

from interop.crossplane.installs import GO_FUNCTIONS
from reference.tests.crossplane_cases import CASES, TTLS, request_for, request_with_ttl, ttl_of
from wireproof_conformance.engine.grpc_client import Connection
from wireproof_protos.crossplane import RUN_FUNCTION, fatal_result
from wireproof_protos.pb import crossplane as pb
from wireproof_protos.plain import plain
from wireproof_reference.crossplane.function.compose import respond

NAME = "function-patch-and-transform"


def outcome(response):
    return "FATAL" if fatal_result(response) else plain(response.desired)


def test_both_functions_agree(serve):
    differing = {}
    with contextlib.closing(Connection(serve(GO_FUNCTIONS.folder / NAME / NAME))) as connection:
        for name, case in CASES.items():
            request = request_for(case)
            answer = connection.call(RUN_FUNCTION.path, request.SerializeToString(), 60)
            assert answer.ok
            real = pb.RunFunctionResponse.FromString(answer.payload)
            if (outcome(real) == outcome(respond(request))) == bool(case.differs_because):
                differing[name] = (outcome(real), plain(real.results), outcome(respond(request)))

    assert differing == {}


def test_the_real_function_reads_the_ttl_as_ours_does(serve):
    with contextlib.closing(Connection(serve(GO_FUNCTIONS.folder / NAME / NAME))) as connection:
        answers = {
            ttl: connection.call(RUN_FUNCTION.path, request_with_ttl(ttl).SerializeToString(), 60) for ttl in TTLS
        }

    assert {ttl: ttl_of(pb.RunFunctionResponse.FromString(answer.payload)) for ttl, answer in answers.items()} == TTLS
