"""A defect is a subclass of the connection, of the core, or of one of the core's parts."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from wireproof_reference.defects import Defects
from wireproof_reference.prophet.core import ProphetCore
from wireproof_reference.prophet.server import ProphetServer
from wireproof_reference.prophet.transport import Connection


@dataclass(frozen=True)
class Build:
    """Called as `ProphetServer` is."""

    broken: type

    def __call__(self, **options: Any) -> ProphetServer:
        if issubclass(self.broken, Connection):
            return ProphetServer(connection_class=self.broken, **options)
        core = self.broken if issubclass(self.broken, ProphetCore) else partial(ProphetCore, parts=[self.broken])
        return ProphetServer(make_core=core, **options)


DEFECTS: Defects[Callable[..., ProphetServer]] = Defects("prophet")
defect = DEFECTS.marker(Build)
