"""Generated from nomad_base.proto by protos/generate.py. Do not edit."""

from wireproof_protos.pool import definitions

globals().update(definitions("nomad_base.proto"))
