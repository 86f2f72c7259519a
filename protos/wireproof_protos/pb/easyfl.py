"""Generated from easyfl.proto by protos/generate.py. Do not edit."""

from wireproof_protos.pool import definitions

globals().update(definitions("easyfl.proto"))
