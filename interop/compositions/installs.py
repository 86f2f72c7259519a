"""The functions that the repositories call, and the API server."""

from interop.control_plane.installs import KUBERNETES
from interop.crossplane.installs import GO_FUNCTIONS

PROGRAMS = [GO_FUNCTIONS, KUBERNETES]
