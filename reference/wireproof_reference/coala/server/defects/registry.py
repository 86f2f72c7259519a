"""Every defect of the server is a subclass of its core."""

from wireproof_reference.coala.mistakes import as_is
from wireproof_reference.coala.server.core import ServerCore
from wireproof_reference.defects import Defects

DEFECTS: Defects[type[ServerCore]] = Defects("coala-server")
defect = DEFECTS.marker(as_is)
