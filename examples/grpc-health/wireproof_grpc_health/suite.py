"""The suite's declaration, which the entry point names."""

from wireproof_conformance.engine import Suite
from wireproof_grpc_health.session import HealthOptions, HealthSession

SUITE = Suite(
    name="grpc-health",
    title="gRPC health checking",
    scope="Covers Check and Watch of grpc.health.v1, not whether the status that they report is true.",
    areas={"HLT-CHK": "Check", "HLT-WAT": "Watch"},
    checks=("wireproof_grpc_health.checks",),
    session=HealthSession,
    options=HealthOptions,
)
