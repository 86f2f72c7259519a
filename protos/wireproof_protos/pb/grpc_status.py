"""Generated from grpc_status.proto by protos/generate.py. Do not edit."""

from wireproof_protos.pool import definitions

globals().update(definitions("grpc_status.proto"))
