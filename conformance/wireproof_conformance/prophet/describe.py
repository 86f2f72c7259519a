"""Responses in a few words."""

from wireproof_protos.pb import prophet_rpcpb as rpc
from wireproof_protos.prophet.events import PAYLOAD_FIELDS

ACTIONS = ("configChange", "transferLeader", "merge", "splitResource", "configChangeV2", "destroyDirectly")


def actions_of(command: rpc.ResourceHeartbeatRsp) -> list[str]:
    return [field.name for field, _ in command.ListFields() if field.name in ACTIONS]


def title(response: rpc.Response) -> str:
    if response.error:
        return f"error {response.error.decode(errors='replace')[:200]!r}"
    if command := response.resourceHeartbeat.resourceID:
        return f"command for shard {command}: {', '.join(actions_of(response.resourceHeartbeat)) or 'no action'}"
    if response.type == rpc.TypeEventNotify:
        kind = PAYLOAD_FIELDS.get(response.event.type, f"event of type {response.event.type}")
        return f"{kind}, seq {response.event.seq}"
    known = response.type in rpc.Type.values()
    return rpc.Type.Name(response.type).removeprefix("Type") if known else f"response of type {response.type}"
