"""The programs that go into images. Podman itself comes from the system's packages."""

from interop.crossplane.installs import GO_FUNCTIONS
from interop.prophet.installs import MATRIXCUBE

PROGRAMS = [GO_FUNCTIONS, MATRIXCUBE]
