"""What templates print where a value is missing."""

import base64
import contextlib
import re
from collections.abc import Iterator

from wireproof_conformance.composition.inputs.scenario import Scenario
from wireproof_conformance.composition.life.record import XR, Reconcile
from wireproof_protos.plumbing.validation import key_path
from wireproof_protos.wellknown import Object
from wireproof_reference.crossplane.apiserver.refusals import leaves

_UNMISTAKABLE = re.compile(r"<no value>|%!\w?\((?:<nil>|MISSING|EXTRA |BADINDEX|\w+=)|<nil>|\[object Object\]")
# Python, KCL and JavaScript, within a name or an address. On its own, None is a value in Kubernetes.
_IN_A_NAME = re.compile(r"(?=.*[-.:/])(?:[a-z0-9.:/_-]*[-.:/])?(None|Undefined|undefined)(?:[-.:/][a-z0-9.:/_-]*)?")


class MissingValues:
    def __init__(self, scenario: Scenario) -> None:
        self._own = [scenario.example, *scenario.cluster.objects, scenario.context]
        self._inputs = [value for step in scenario.steps for _, value in leaves(step.input) if isinstance(value, str)]
        self._found: dict[int, tuple[Object, list[str]]] = {}

    def of(self, record: Reconcile, *, lasting: bool) -> list[str]:
        """While the XR is on its way, only what reaches a composed resource does harm."""
        refused = {key for key, _ in record.refusals}
        bodies = {
            key: body
            for key, body in record.desired.items()
            if lasting or (key != XR and key not in refused and record.applied)
        }
        found = [f"{key or 'the XR'}: {line}" for key, body in bodies.items() for line in self._in(body)]
        found += [f"the key {key}" for key in bodies if self._mark(key)]
        details = record.details.items() if lasting else ()
        return found + [
            f"the connection detail {key}" for key, value in details if self._mark(value.decode(errors="replace"))
        ]

    def _in(self, body: Object) -> list[str]:
        if id(body) not in self._found:
            self._found[id(body)] = body, list(self._search(body))
        return self._found[id(body)][1]

    def _search(self, body: Object) -> Iterator[str]:
        for keys, value in leaves(body):
            texts = [each for each in (*keys, value) if isinstance(each, str)]
            if isinstance(value, str) and keys[-2:-1] == ("data",):
                with contextlib.suppress(ValueError):
                    texts.append(base64.b64decode(value, validate=True).decode())
            if mark := next(filter(None, map(self._mark, texts)), None):
                yield f"{key_path(keys)} holds {mark}"

    def _mark(self, value: str) -> str:
        """Not in text that the user wrote like that."""
        if not (found := _UNMISTAKABLE.search(value) or _IN_A_NAME.fullmatch(value)):
            return ""
        line = next((each.strip() for each in value.splitlines() if found[found.lastindex or 0] in each), value)
        written = line != found[0] or found.re is _IN_A_NAME
        if (written and any(line in each for each in self._inputs)) or any(
            value == own for _, own in leaves(self._own)
        ):
            return ""
        return found[found.lastindex or 0] + (")" if found[0].startswith("%!") else "")
