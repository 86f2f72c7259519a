"""Generated from nomad_driver.proto by protos/generate.py. Do not edit."""

from wireproof_protos.pool import definitions

globals().update(definitions("nomad_driver.proto"))
