"""Generated from nomad_device.proto by protos/generate.py. Do not edit."""

from wireproof_protos.pool import definitions

globals().update(definitions("nomad_device.proto"))
