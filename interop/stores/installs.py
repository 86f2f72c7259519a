"""The store is built with the other programs around MatrixCube, and etcd comes with the Kubernetes server."""

from interop.control_plane.installs import KUBERNETES
from interop.prophet.installs import MATRIXCUBE

PROGRAMS = [MATRIXCUBE, KUBERNETES]
