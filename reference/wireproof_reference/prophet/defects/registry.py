"""A defect is a subclass of the connection, of the core, or of one of the core's parts."""

from collections.abc import Callable
from functools import partial

from wireproof_reference.defects import Defects
from wireproof_reference.prophet.core import ProphetCore
from wireproof_reference.prophet.server import ProphetServer
from wireproof_reference.prophet.transport import Connection

Build = Callable[..., ProphetServer]

DEFECTS: Defects[Build] = Defects("prophet")


def _with(broken: type) -> Build:
    if issubclass(broken, Connection):
        return partial(ProphetServer, connection_class=broken)
    core = broken if issubclass(broken, ProphetCore) else partial(ProphetCore, parts=[broken])
    return partial(ProphetServer, make_core=core)


defect = DEFECTS.marker(_with)
