"""The end of an XR. No function is called: Kubernetes deletes its resources at once, but for those in use."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from wireproof_protos.wellknown import Object
from wireproof_reference.crossplane.objects import group_and_kind, mapping, text


@dataclass(frozen=True)
class Use:
    usage: str
    used: str
    user: str


def selected_by(selector: Object, bodies: Mapping[str, Object]) -> list[str]:
    wanted = mapping(selector, "matchLabels").items()
    return [key for key, body in bodies.items() if wanted <= mapping(body, "metadata", "labels").items()]


def uses(bodies: Mapping[str, Object]) -> Iterator[Use]:
    """A selector that fits several resources resolves to any one of them, so it promises nothing."""
    for key, body in bodies.items():
        group, kind = group_and_kind(body)
        if group.endswith(".crossplane.io") and kind in ("Usage", "ClusterUsage"):
            used, user = (_meant(mapping(body, "spec", side), bodies) for side in ("of", "by"))
            if len(used) == len(user) == 1:
                yield Use(key, used[0], user[0])


def _meant(side: Object, bodies: Mapping[str, Object]) -> list[str]:
    of_its_kind = {key: body for key, body in bodies.items() if group_and_kind(body) == group_and_kind(side)}
    if name := text(side, "resourceRef", "name"):
        return [key for key, body in of_its_kind.items() if text(body, "metadata", "name") == name]
    return selected_by(mapping(side, "resourceSelector"), of_its_kind)


def waves(bodies: Mapping[str, Object]) -> tuple[list[set[str]], set[str]]:
    """The keys that go together, in order, and those that never go."""
    waits = [pair for use in uses(bodies) for pair in ((use.usage, use.user), (use.used, use.usage))]
    left, gone = set(bodies), []
    while free := left - {key for key, awaited in waits if awaited in left}:
        gone.append(free)
        left = left - free
    return gone, left
