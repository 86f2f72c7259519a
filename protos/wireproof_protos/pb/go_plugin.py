"""Generated from go_plugin.proto by protos/generate.py. Do not edit."""

from wireproof_protos.pool import definitions

globals().update(definitions("go_plugin.proto"))
