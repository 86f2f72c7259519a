"""Generated from prophet_metapb.proto by protos/generate.py. Do not edit."""

from wireproof_protos.pool import definitions

globals().update(definitions("prophet_metapb.proto"))
