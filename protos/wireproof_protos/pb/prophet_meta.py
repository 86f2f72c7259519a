"""Generated from prophet_meta.proto by protos/generate.py. Do not edit."""

from wireproof_protos.pool import definitions

globals().update(definitions("prophet_meta.proto"))
