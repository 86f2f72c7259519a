"""Importing this imports every reference and defect, for a process that servers are then forked from."""

import importlib
import pkgutil

import wireproof_reference

for _module in pkgutil.walk_packages(wireproof_reference.__path__, "wireproof_reference."):
    importlib.import_module(_module.name)
