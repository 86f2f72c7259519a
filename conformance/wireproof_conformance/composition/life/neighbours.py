"""Other XRs of the same Composition, and the objects that they would compose too."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from wireproof_conformance.composition.inputs.scenario import Scenario
from wireproof_conformance.composition.life.edits import another_text, with_value
from wireproof_conformance.composition.life.life import MOST_EDITS, Life
from wireproof_conformance.composition.life.record import Reconcile
from wireproof_protos.plumbing.validation import key_path
from wireproof_protos.wellknown import Object
from wireproof_reference.crossplane.apiserver.refusals import leaves
from wireproof_reference.crossplane.apiserver.server import ApiServer
from wireproof_reference.crossplane.objects import group_and_kind, mapping, text

_NAMES_SOMETHING = re.compile(r"id|name|.*(Id|ID|Name|[pP]refix|[sS]uffix)")
CONNECTION_SECRET = "connection Secret"


@dataclass(frozen=True, order=True)
class Identity:
    kind: str
    namespace: str
    name: str
    group: str

    def __str__(self) -> str:
        return f"the {self.kind} {f'{self.namespace}/{self.name}'.removeprefix('/')}"


@dataclass(frozen=True)
class Clash:
    key: str
    identity: Identity
    other: str
    """The XR that composes it too."""
    avoidable: bool
    """The user of the XR can keep clear of it."""


def identities(record: Reconcile, api: ApiServer) -> Iterator[tuple[str, Identity]]:
    """Of each resource, and of the Secret that it writes its connection details to."""
    for key, body in record.prepared.items():
        group, kind = group_and_kind(body)
        namespace = "" if api.kind_of(body).namespaced is False else text(body, "metadata", "namespace")
        yield key, Identity(kind, namespace, text(body, "metadata", "name"), group)
        secret = mapping(body, "spec", "writeConnectionSecretToRef")
        if name := text(secret, "name"):
            yield key, Identity(CONNECTION_SECRET, text(secret, "namespace") or namespace, name, "")


class Neighbourhood:
    def __init__(self, scenario: Scenario, life: Life) -> None:
        self._scenario = scenario
        self._life = life
        self._example = scenario.api.stored(scenario.example)
        self._name = text(self._example, "metadata", "name")
        end = life.creation.last
        generated = {text(b, "metadata", "name") for b in end.prepared.values() if text(b, "metadata", "generateName")}
        self._own = {each: key for key, each in identities(end, scenario.api) if each.name not in generated}

    def clashes(self) -> Iterator[Clash]:
        if not self._own:
            return
        twin = with_value(self._example, ("metadata", "name"), another_text(self._name))
        if shared := self._shared_with(twin):
            yield from self._with_given_ones()
            yield from self._whatever_the_spec(twin, shared)
        if self._scenario.is_claim:
            elsewhere = with_value(self._example, ("metadata", "namespace"), "elsewhere")
            for identity in sorted((self._shared_with(elsewhere) or set()) - (shared or set())):
                yield Clash(self._own[identity], identity, "a claim of the same name in another namespace", True)

    def _with_given_ones(self) -> Iterator[Clash]:
        for other in self._scenario.neighbours:
            place = [text(other, "metadata", member) for member in ("namespace", "name")]
            if place != [text(self._example, "metadata", "namespace"), self._name]:
                for identity in sorted(self._shared_with(other) or ()):
                    yield Clash(self._own[identity], identity, f"the example {'/'.join(filter(None, place))}", False)

    def _whatever_the_spec(self, twin: Object, shared: set[Identity]) -> Iterator[Clash]:
        """Who writes a second XR gives it other names and ids. The rest of the spec may well be the same."""
        texts = {keys: value for keys, value in leaves(mapping(twin, "spec"), ("spec",)) if isinstance(value, str)}
        used = {
            keys for keys, value in texts.items() if any(value.lower() in f"{i.namespace}/{i.name}" for i in shared)
        }
        naming = [
            keys for keys, value in texts.items() if value == self._name or _NAMES_SOMETHING.fullmatch(str(keys[-1]))
        ]
        for keys in sorted(texts, key=lambda keys: (keys not in naming, keys not in used))[:MOST_EDITS]:
            still = self._shared_with(with_value(twin, keys, another_text(texts[keys])))
            if still is None:
                still = {each for each in shared if texts[keys].lower() not in f"{each.namespace}/{each.name}"}
            for identity in sorted(shared - still) if keys not in naming else ():
                yield Clash(self._own[identity], identity, f"any other XR with the same {key_path(keys)}", True)
            if not (shared := shared & still):
                return
        for identity in sorted(shared):
            yield Clash(self._own[identity], identity, "any other XR of this Composition", False)

    def _shared_with(self, example: Object) -> set[Identity] | None:
        """None if there can be no such XR, or the pipeline refuses it."""
        scenario = self._scenario
        if scenario.refusals(example):
            return None
        composite = scenario.composite_for(example, f"{text(example, 'metadata', 'name')[:57]}-x7k2p")
        composite["metadata"]["uid"] = "00000000-0000-4000-8000-000000000002"
        end = self._life.of_another(composite, "a second XR is created").last
        return None if end.failure else {each for _, each in identities(end, scenario.api)} & self._own.keys()
