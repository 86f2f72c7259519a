"""Generated from coala.proto by protos/generate.py. Do not edit."""

from wireproof_protos.pool import definitions

globals().update(definitions("coala.proto"))
