"""The `groupKey` of a heartbeat, which names the set of shards that it is balanced with."""

from collections.abc import Iterable

from wireproof_protos.pb import prophet_metapb as metapb

GROUP_BYTES = 8


def encode_group_key(
    group: int, rules: Iterable[metapb.ScheduleGroupRule] = (), labels: Iterable[metapb.Pair] = ()
) -> bytes:
    """The shard's group, then its value for the label of each of that group's rules, in the order of their ids."""
    values = {label.key: label.value for label in labels}
    own_rules = sorted((rule for rule in rules if rule.groupID == group), key=lambda rule: rule.id)
    parts = [values.get(rule.groupByLabel, "").encode() for rule in own_rules]
    return b"\0".join([group.to_bytes(GROUP_BYTES, "big"), *parts])


def group_of(key: bytes) -> int:
    """An empty key stands for group 0. Raises ValueError for one that is too short to hold a group."""
    if 0 < len(key) < GROUP_BYTES:
        raise ValueError(f"a group key has at least {GROUP_BYTES} bytes, and this one has {len(key)}")
    return int.from_bytes(key[:GROUP_BYTES], "big")
