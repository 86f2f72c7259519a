"""What makes composed resources ready."""

import zlib

from wireproof_simulator.kernel.chance import chance
from wireproof_simulator.kernel.clock import Process
from wireproof_simulator.scenario.datacenter import Datacenter
from wireproof_simulator.worlds.crossplane.api import ApiServer, Change, Composite, Resource

STORE_POLL_SECONDS = 1.0
_PROVISIONING = 0xC105


class Providers:
    """A store is ready once its task has started. Anything else takes from half to one and a half times the mean."""

    def __init__(self, datacenter: Datacenter, api: ApiServer, provision_time: float) -> None:
        self.store_cluster: Composite | None = None
        self._simulation = datacenter.simulation
        self._stores = datacenter.stores
        self._api = api
        self._provision_time = provision_time
        api.watchers.append(self._changed)

    def _changed(self, change: Change, composite: Composite, key: str) -> None:
        if change is not Change.RESOURCE_CREATED:
            return
        if composite is self.store_cluster:
            self._simulation.after(
                0, self._simulation.process, self._await_store(composite, key, composite.resources[key])
            )
        else:
            luck = chance(self._simulation.seed, _PROVISIONING, composite.number, zlib.crc32(key.encode()))
            seconds = self._provision_time * (0.5 + luck)
            self._simulation.after(seconds, self._finish, composite, key, composite.resources[key])

    def _await_store(self, composite: Composite, key: str, resource: Resource) -> Process:
        assert self._stores, "the stores' composite needs a Prophet world"
        number = int(key.removeprefix("store-"))
        self._stores.add(number)
        while not self._stores.has_started(number):
            yield self._simulation.wait(STORE_POLL_SECONDS)
        self._finish(composite, key, resource)

    def _finish(self, composite: Composite, key: str, resource: Resource) -> None:
        if composite.resources.get(key) is resource:
            self._api.mark_ready(composite, key)
