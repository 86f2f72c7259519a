"""What a cluster looks like, so that a failure can be understood from its output alone."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from interop.stores.nodes import GLANCE_SECONDS, Node
from interop.stores.prophets import Prophet

SHARDS_SHOWN = 40
EVENTS_SHOWN = 12


def describe(stores: Sequence[Node], prophet: Prophet) -> str:
    names = ", ".join(f"{store.id} is {store.name}" for store in stores)
    lines = [f"At {time.time():.0f}. Of the stores, {names}.", *_shards(stores)]
    lines += [f"Prophet runs {operator}" for operator in prophet.operators()]
    lines += [*_latest_events(stores), *(each.describe() for each in dict.fromkeys([*prophet.processes, *stores]))]
    return "\n".join(lines)


def _shards(stores: Sequence[Node]) -> Iterator[str]:
    views: dict[tuple[str, str, int], list[str]] = defaultdict(list)
    for store in (store for store in stores if store.running):
        try:
            for held in store.call("replicas", patience=GLANCE_SECONDS):
                role = "leads" if held["leads"] else "follows"
                view = f"store {store.id} {role}: {_members(held)}, {held['keys']} keys"
                views[held["start"], held["end"], held["shard"]].append(view)
        except OSError as error:
            yield f"store {store.id} does not answer: {error!r}"
    for start, end, shard in sorted(views)[:SHARDS_SHOWN]:
        yield "\n    ".join([f"shard {shard} [{start[:8]}, {end[:8]})", *views[start, end, shard]])
    if len(views) > SHARDS_SHOWN:
        yield f"and {len(views) - SHARDS_SHOWN} more shards"


def _latest_events(stores: Sequence[Node]) -> Iterator[str]:
    events = sorted((event for store in stores for event in store.events()), key=lambda event: event["time"])
    for event in events[-EVENTS_SHOWN:]:
        about = f" shard {event['shard']}: {_members(event)}" if "shard" in event else ""
        yield f"{event['time']:.1f} store {event['store']} {event['event']}{about}"


def _members(held: dict[str, Any]) -> str:
    retired = ", retired" * held["retired"]
    return f"conf_ver {held['conf_ver']}, voters {held['voters']}, learners {held['learners']}{retired}"
