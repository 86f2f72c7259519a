"""Generated from grpc_health.proto by protos/generate.py. Do not edit."""

from wireproof_protos.pool import definitions

globals().update(definitions("grpc_health.proto"))
