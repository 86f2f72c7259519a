"""Generated from prophet_rpcpb.proto by protos/generate.py. Do not edit."""

from wireproof_protos.pool import definitions

globals().update(definitions("prophet_rpcpb.proto"))
