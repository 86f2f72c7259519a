"""The Prophets that a cluster can run under."""

import base64
import contextlib
import json
import signal
import sys
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path

from interop.control_plane.installs import KUBERNETES
from interop.stores.nodes import ETCD, ETCD_PEERS, GLANCE_SECONDS, PROPHET, Node, Process, Refused, flags, until


@dataclass(frozen=True)
class Settings:
    """By default v0.3.0's."""

    speed: int = 1
    """Divides the stores' times."""
    state_check: float = 60
    max_down_time: float = 1800
    store_limit: float = 15
    shard_capacity: int = 96 << 20
    replicas: int = 3
    by_zone: bool = False
    stock_sizes: bool = False
    stock_logs: bool = False
    no_balancing_moves: bool = False
    """Only the real Prophet heeds it."""

    def of_node(self) -> dict[str, object]:
        times = {name: f"{getattr(self, name)}s" for name in ("state_check", "max_down_time")}
        return {name.replace("_", "-"): value for name, value in (vars(self) | times).items()}


class Prophet(ABC):
    processes: list[Process]
    etcd: str
    """The URLs at which stores look for it."""

    @abstractmethod
    def start(self) -> None:
        """Those of its processes that do not run."""

    @abstractmethod
    def leader(self) -> Process: ...

    @abstractmethod
    def drain(self, store: int) -> None: ...

    def restart(self) -> None:
        self.leader().kill()
        self.start()

    def operators(self) -> list[str]:
        """Those that are under way, if it tells."""
        return []


class RealProphet(Prophet):
    """Its nodes embed etcd. With `in_stores` they are the cluster's first stores, and make its first shard."""

    def __init__(self, folder: Path, settings: Settings, count: int = 1, *, in_stores: bool = False) -> None:
        options = settings.of_node() | {"no-store": not in_stores}
        self.nodes = [Node(folder / f"prophet-{number}", options) for number in range(count)]
        self.processes = [*self.nodes]
        self.etcd = ",".join(f"http://{node.address(ETCD)}" for node in self.nodes)
        members = ",".join(f"{node.name}=http://{node.address(ETCD_PEERS)}" for node in self.nodes)
        for node in self.nodes:
            node.add_flags({"members": members})

    def start(self) -> None:
        for node in self.nodes:
            if not node.running:
                node.start()
        until(lambda: all(node.answers() for node in self.nodes), "Prophet does not start")

    def leader(self) -> Node:
        def find() -> Node | None:
            return next((node for node in self.nodes if node.running and node.call("leader") == node.name), None)

        return until(find, "no node of Prophet leads")

    def drain(self, store: int) -> None:
        self.leader().call("drain", id=store)

    def operators(self) -> list[str]:
        running: list[str] = []
        for node in self.nodes:
            with contextlib.suppress(OSError, Refused):
                running += node.call("operators", patience=GLANCE_SECONDS)
        return running


class Etcd(Process):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.url, peers = (f"http://{self.address(port)}" for port in (ETCD, ETCD_PEERS))
        options = {
            "data-dir": folder / "state",
            **dict.fromkeys(("listen-client-urls", "advertise-client-urls"), self.url),
            **dict.fromkeys(("listen-peer-urls", "initial-advertise-peer-urls"), peers),
            "initial-cluster": f"default={peers}",
        }
        self.argv = [KUBERNETES.folder / "env/bin/etcd", *flags(options)]

    def start(self) -> None:
        super().start()
        until(lambda: self.get("/") is not None, "etcd does not start")

    def get(self, key: str) -> bytes | None:
        """Empty if there is no such key, and None if etcd does not serve."""
        try:
            found = self.post(ETCD, "/v3/kv/range", {"key": base64.b64encode(key.encode()).decode()})
        except (ConnectionError, Refused):
            return None
        return base64.b64decode(found.get("kvs", [{}])[0].get("value", ""))

    def put(self, key: str, value: bytes = b"") -> None:
        encoded = {"key": base64.b64encode(key.encode()).decode(), "value": base64.b64encode(value).decode()}
        self.post(ETCD, "/v3/kv/put", encoded)


class Reference(Prophet):
    """`wireproof serve prophet`, beside an etcd."""

    def __init__(self, folder: Path, settings: Settings, *arguments: str) -> None:
        self.etcd_server, self.server = Etcd(folder / "etcd"), Process(folder / "reference")
        self.processes = [self.etcd_server, self.server]
        self.etcd = self.etcd_server.url
        file = self.server.folder / "settings.json"
        chosen = {name: getattr(settings, name) for name in ("replicas", "max_down_time", "store_limit")}
        times = {"disconnect_time": 20, "announce_interval": 10, "resend_interval": 5}
        # Those of a busy machine are not to be taken for faults, so they shrink by less than the stores' do.
        shortened = {name: seconds / min(settings.speed, 4) for name, seconds in times.items()}
        file.write_text(json.dumps(chosen | shortened | {"location_labels": ["zone"] * settings.by_zone}))
        options = {"address": self.server.address(PROPHET), "state-dir": self.server.folder / "state"}
        options |= {"settings": file, "etcd": self.etcd}
        self.server.argv = [sys.executable, "-m", "wireproof", "serve", "prophet", *flags(options), *arguments]

    def start(self) -> None:
        if not self.etcd_server.running:
            self.etcd_server.start()
        if not self.server.running:
            out = self.server.folder / "out"
            out.write_text("")
            self.server.start()
            until(lambda: out.read_text() or self.server.died, "the reference does not start")
            assert self.server.running, self.server.last_words()

    def leader(self) -> Process:
        return self.server

    def drain(self, store: int) -> None:
        self.etcd_server.put(f"/wireproof/drain/{store}")

    def step_down(self) -> None:
        self.server.send(signal.SIGUSR1)
