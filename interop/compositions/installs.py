"""The functions that the repositories call."""

from interop.crossplane.installs import GO_FUNCTIONS

PROGRAMS = [GO_FUNCTIONS]
