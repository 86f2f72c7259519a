"""All that a leader knows, built from the durable tables each time that a node is elected."""

from wireproof_protos.errors import InputError
from wireproof_reference.core import Tables
from wireproof_reference.prophet.channels import Channels
from wireproof_reference.prophet.context import Context
from wireproof_reference.prophet.creation import Creation
from wireproof_reference.prophet.destroying import Destroying
from wireproof_reference.prophet.group_rules import GroupRules
from wireproof_reference.prophet.heartbeats import Heartbeats
from wireproof_reference.prophet.ids import Ids
from wireproof_reference.prophet.jobs import Jobs
from wireproof_reference.prophet.rules import Rules
from wireproof_reference.prophet.scheduling.scheduler import Scheduler
from wireproof_reference.prophet.shards import Shards
from wireproof_reference.prophet.stores import Stores
from wireproof_reference.prophet.watchers import Watchers

TABLE = "cluster"
ADAPTER = b"adapter"


class Cluster:
    def __init__(self, context: Context, durable: Tables, channels: Channels) -> None:
        _keep_to_one_adapter(context, durable)
        part = context.part
        self.ids = ids = part(Ids)(context, durable)
        self.watchers = watchers = part(Watchers)(context)
        self.stores = stores = part(Stores)(context, durable, watchers)
        self.shards = shards = part(Shards)(context, durable)
        self.rules = rules = part(Rules)(context, durable, stores)
        self.group_rules = part(GroupRules)(context, durable, ids)
        self.scheduler = scheduler = part(Scheduler)(
            context, ids, stores, shards, rules, channels, lambda shard: self.destroying.is_spent(shard)
        )
        self.creation = creation = part(Creation)(context, durable, ids, shards, rules, scheduler.selection, watchers)
        self.destroying: Destroying = part(Destroying)(context, durable, shards, creation)
        self.jobs = part(Jobs)(context, durable, shards, creation)
        self.heartbeats = part(Heartbeats)(
            context, stores, shards, creation, self.destroying, scheduler, watchers, channels
        )


def _keep_to_one_adapter(context: Context, durable: Tables) -> None:
    saved = durable.get(TABLE, {}).get(ADAPTER)
    if saved is None:
        context.persist(TABLE, ADAPTER, context.adapter.name.encode())
    elif (name := saved.decode()) != context.adapter.name:
        raise InputError(f"the saved state is the {name} adapter's. Give --adapter {name}, or another --state-dir.")
