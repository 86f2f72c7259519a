"""The kinds of watcher event. Each is a value of `EventNotify.type` and a bit of `CreateWatcherReq.flag`."""

from enum import IntFlag


class EventType(IntFlag):
    INIT = 2
    RESOURCE = 4
    CONTAINER = 8
    RESOURCE_STATS = 16
    CONTAINER_STATS = 32


ALL_EVENTS = 0xFFFFFFFF
"""The mask that real stores send."""

PAYLOAD_FIELDS: dict[int, str] = {
    EventType.INIT: "initEvent",
    EventType.RESOURCE: "resourceEvent",
    EventType.CONTAINER: "containerEvent",
    EventType.RESOURCE_STATS: "resourceStatsEvent",
    EventType.CONTAINER_STATS: "containerStatsEvent",
}
