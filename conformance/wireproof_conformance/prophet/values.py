"""Making and comparing the messages of a check."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from google.protobuf.message import Message

from wireproof_conformance.engine import Failed, show
from wireproof_protos.pb import prophet_meta as meta
from wireproof_protos.pb import prophet_metapb as metapb
from wireproof_protos.pb import prophet_rpcpb as rpc
from wireproof_protos.prophet.calls import ShardReport

MIB, GIB = 1 << 20, 1 << 30

Changed = TypeVar("Changed", bound=Message)


def changed(message: Changed, **fields: Any) -> Changed:
    return type(message)(**{field.name: value for field, value in message.ListFields()} | fields)


def revised(report: ShardReport, *, version: int = 0, conf_ver: int = 0, **shard_fields: Any) -> ShardReport:
    """The report with these fields in its shard, and an epoch that is higher or lower by these amounts."""
    old = report.shard.epoch
    epoch = metapb.ResourceEpoch(version=old.version + version, confVer=old.confVer + conf_ver)
    return dataclasses.replace(report, shard=changed(report.shard, epoch=epoch, **shard_fields))


def elected(report: ShardReport, place: int, terms: int = 1) -> ShardReport:
    """The report that the replica in this place makes, so many terms later."""
    return dataclasses.replace(report, leader=report.shard.replicas[place], term=report.term + terms)


def leader_of(report: ShardReport) -> metapb.Replica:
    assert report.leader is not None
    return report.leader


def pairs(**labels: str) -> list[metapb.Pair]:
    return [metapb.Pair(key=key, value=value) for key, value in labels.items()]


def roomy(store_id: int, **fields: Any) -> metapb.ContainerStats:
    """The stats of a store that can take replicas, unless `fields` say otherwise."""
    return changed(metapb.ContainerStats(containerID=store_id, capacity=1000 * GIB, available=990 * GIB), **fields)


def state_name(state: Any) -> str:
    return metapb.ResourceState.Name(state) if state in metapb.ResourceState.values() else f"state {state}"


def replica_text(replica: metapb.Replica) -> str:
    known = replica.role in metapb.ReplicaRole.values()
    role = metapb.ReplicaRole.Name(replica.role) if known else f"role {replica.role}"
    return f"{role} {replica.id} on store {replica.containerID}"


def shard_facts(shard: meta.Shard, leader: int | None = None) -> dict[str, object]:
    """What a router needs to know of a shard."""
    facts = {
        "group": shard.group,
        "start": shard.start,
        "end": shard.end,
        "version": shard.epoch.version,
        "confVer": shard.epoch.confVer,
        "state": state_name(shard.state),
        "replicas": sorted(map(replica_text, shard.replicas)),
    }
    return facts if leader is None else facts | {"leader": leader}


def report_facts(report: ShardReport) -> dict[str, object]:
    return shard_facts(report.shard, leader_of(report).id)


def fields_of(message: Message, names: Iterable[str]) -> dict[str, object]:
    return {name: getattr(message, name) for name in names}


def expect_alike(received: Mapping[str, object] | None, expected: Mapping[str, object] | None, subject: str) -> None:
    """None stands for something that does not exist. A failure shows only what differs."""
    if received == expected:
        return
    if received is not None and expected is not None:
        differing = [name for name in expected if received.get(name) != expected[name]]
        received, expected = ({name: facts.get(name) for name in differing} for facts in (received, expected))
    wanted, came = ("none" if facts is None else show(facts) for facts in (expected, received))
    raise Failed(subject, expected=wanted, received=came)


def record_facts(record: metapb.DestroyingStatus | None) -> dict[str, object] | None:
    if record is None:
        return None
    return fields_of(record, ("index", "removeData")) | {
        "state": state_name(record.state),
        "replicas": dict(record.replicas),
    }


def rule_facts(rule: rpc.PlacementRule) -> dict[str, object]:
    return fields_of(rule, rule.DESCRIPTOR.fields_by_name) | {
        "labelConstraints": list(rule.labelConstraints),
        "locationLabels": list(rule.locationLabels),
    }


def rule_names(rules: Iterable[rpc.PlacementRule]) -> list[str]:
    return [f"{rule.groupID}/{rule.id}" for rule in rules]
