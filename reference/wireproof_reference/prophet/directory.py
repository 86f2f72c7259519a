"""What real stores look up in etcd: where their Prophet listens, and where the other stores do."""

import asyncio
import contextlib
import sys
import time

from wireproof_protos.address import Address
from wireproof_protos.errors import InputError
from wireproof_protos.pb import prophet_meta as meta
from wireproof_reference.core import Received
from wireproof_reference.drivers.host import Host
from wireproof_reference.prophet.core import MakeFirstShard, ProphetCore, TakeOffline
from wireproof_reference.prophet.etcd import Etcd, EtcdError

LEADER_KEY = "/electors/leader/prophet-leader"
STORES = "/prophet/containers/"
DRAINS = "/wireproof/drain/"
LEASE_SECONDS = 3
CLAIM_SECONDS = 4 * LEASE_SECONDS
"""Long enough for the lease of a leader that has died to run out."""
ROUND_SECONDS = 0.25


class Directory:
    def __init__(self, etcd: Etcd, core: ProphetCore, host: Host, *, first_shard: bool) -> None:
        self._etcd = etcd
        self._core = core
        self._host = host
        self._first_shard = first_shard
        self._member = b""
        self._lease = ""
        self._listed: dict[int, bytes] = {}

    async def claim(self, address: Address) -> None:
        """Names `address` as the leader's, unless the cluster is another Prophet's."""
        # A `metapb.Member` never reaches a connection, and so has no message here. Its id, name and address are
        # laid out as a store's first three fields are.
        self._member = meta.Store(id=1, raftAddr="wireproof", clientAddr=str(address)).SerializeToString()
        try:
            await self._campaign()
        except EtcdError as error:
            raise InputError(f"cannot use etcd at {error}. Start etcd 3.4 or later there, or correct --etcd.") from None

    async def maintain(self) -> None:
        """Outlasts an outage of etcd. Raises InputError if another Prophet has taken over."""
        complaint = ""
        while True:
            try:
                await self._round()
                complaint = ""
            except EtcdError as error:
                if not complaint:
                    print(complaint := f"cannot use etcd at {error}. Trying again.", file=sys.stderr, flush=True)
            await asyncio.sleep(ROUND_SECONDS)

    def resign(self) -> None:
        if self._lease:
            with contextlib.suppress(EtcdError):  # Then the lease runs out.
                self._etcd.revoke(self._lease)

    async def _campaign(self) -> None:
        deadline = time.monotonic() + CLAIM_SECONDS
        while True:
            await self._refuse_strangers()
            if not await self._renews():
                self._lease = await asyncio.to_thread(self._etcd.grant, LEASE_SECONDS)
            if await self._leads() or await asyncio.to_thread(self._etcd.create, LEADER_KEY, self._member, self._lease):
                return
            if time.monotonic() > deadline:
                raise InputError(f"another Prophet holds {LEADER_KEY} in this etcd. Stop it, or give another --etcd.")
            await asyncio.sleep(ROUND_SECONDS)

    async def _renews(self) -> bool:
        return bool(self._lease) and await asyncio.to_thread(self._etcd.renew, self._lease)

    async def _leads(self) -> bool:
        leader = (await asyncio.to_thread(self._etcd.under, LEADER_KEY)).get("")
        return leader is not None and leader.lease == self._lease

    async def _refuse_strangers(self) -> None:
        """To lead them without their cluster's state would hand out ids that are in use."""
        listed = await asyncio.to_thread(self._etcd.under, STORES)
        if (cluster := self._core.cluster) and (strangers := listed.keys() - set(map(_key, cluster.stores.by_id))):
            raise InputError(
                f"etcd lists store {min(strangers).lstrip('0')}, of which this Prophet has no record. "
                "Give the --state-dir that belongs to that cluster, or another --etcd."
            )

    async def _round(self) -> None:
        if not (await self._renews() and await self._leads()):
            self._listed.clear()
            await self._campaign()
        await self._list_stores()
        drains = await asyncio.to_thread(self._etcd.under, DRAINS)
        if cluster := self._core.cluster:
            wanted = {key.lstrip("0") for key in drains}
            for store in [each for each in cluster.stores.by_id.values() if each.up and str(each.id) in wanted]:
                self._host.deliver(Received("etcd", TakeOffline(store.id)))
            if self._first_shard:
                self._host.deliver(Received("etcd", MakeFirstShard()))

    async def _list_stores(self) -> None:
        for store in list(self._core.cluster.stores.by_id.values()) if self._core.cluster else ():
            entry = meta.Store()
            entry.CopyFrom(store.metadata)
            entry.ClearField("lastHeartbeatTime")
            if self._listed.get(store.id) != (encoded := entry.SerializeToString()):
                await asyncio.to_thread(self._etcd.put, STORES + _key(store.id), encoded)
                self._listed[store.id] = encoded


def _key(store: int) -> str:
    return f"{store:020}"
