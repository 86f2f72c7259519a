"""Generated from nomad_structs.proto by protos/generate.py. Do not edit."""

from wireproof_protos.pool import definitions

globals().update(definitions("nomad_structs.proto"))
