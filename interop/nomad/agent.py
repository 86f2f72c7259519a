"""The real Nomad agent with one plugin, set up so that it contacts nothing.

Left at its defaults an agent probes cloud metadata addresses, an update server, Consul and Docker, and
as root it creates cgroups. A network namespace does not block Unix sockets, hence the dead ones.
"""

import contextlib
import json
import os
import re
import shlex
import signal
import subprocess
import sys
import tempfile
import urllib.request
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from interop.checking import ROOT
from interop.nomad.installs import NOMAD, PODMAN_PLUGIN
from interop.nomad.mock_machine import MOUNTED, write_machine
from wireproof_conformance.engine.sockets import free_address, wait_for
from wireproof_protos.nomad.topology import Topology
from wireproof_protos.pb.nomad_base import SetConfigRequest
from wireproof_reference.nomad.host.core import Fate

PROGRAMS = Path(__file__).parent / "programs"
REFERENCE = (sys.executable, "-P", "-m", "wireproof", "serve", "nomad")
RECORDING = ("--transcript", "requests.jsonl")
"""Flags for our own plugins, which start in the agent's folder."""

_SETTINGS = """
bind_addr = "127.0.0.1"
advertise {{
  http = "127.0.0.1"
  rpc  = "127.0.0.1"
  serf = "127.0.0.1"
}}
ports {{
  http = {ports[0]}
  rpc  = {ports[1]}
  serf = {ports[2]}
}}
data_dir                    = "{home}/data"
plugin_dir                  = "{home}/plugins"
log_file                    = "{home}/agent.log"
disable_update_check        = true
disable_anonymous_signature = true
client {{
  network_interface     = "lo"
  network_speed         = 1000
  cpu_disable_dmidecode = {no_dmidecode}
  options {{
    "fingerprint.denylist" = "env_aws,env_gce,env_azure,env_digitalocean,consul,vault"
    "driver.denylist"      = "docker,exec,raw_exec,java,qemu"
  }}
  {client}
}}
consul {{
  address          = "unix://{home}/no-consul.sock"
  auto_advertise   = false
  server_auto_join = false
  client_auto_join = false
}}
vault {{
  enabled = false
}}
plugin "docker" {{
  config {{
    endpoint = "unix://{home}/no-docker.sock"
  }}
}}
plugin "subject" {{
  {config}
}}
"""

_SKIPPED = re.compile(r"skipping plugin because supported API versions")
_DEAD = re.compile(
    r"\[(ERROR|WARN)\] +client\.(device|driver)_mgr: .*(dispens|fingerprint)|device_mgr: plugin process exited"
)


def as_hcl(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{\n" + "".join(f"{as_hcl(key)} = {as_hcl(item)}\n" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(as_hcl, value))}]"
    # HCL 1 does not unescape inside an interpolation.
    return f'"{value}"' if isinstance(value, str) and "${" in value else json.dumps(value, ensure_ascii=False)


@dataclass
class Agent:
    process: subprocess.Popen[bytes]
    home: Path
    port: int

    @property
    def log(self) -> str:
        """Its output and its log file. The output alone is held back until the node is ready."""
        return "".join(path.read_text(errors="replace") for path in sorted(self.home.glob("*.log")))

    def get(self, path: str) -> Any:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"http://127.0.0.1:{self.port}/v1/{path}", timeout=30) as response:
            return json.load(response)

    def node(self) -> dict[str, Any]:
        """Empty until it has registered."""
        with contextlib.suppress(OSError):
            for stub in self.get("nodes") if "Nomad agent started" in self.log else ():
                return dict(self.get(f"node/{stub['ID']}"))
        return {}

    def devices(self) -> dict[str, bool]:
        """Whether each is healthy, by id."""
        groups = self.node().get("NodeResources", {}).get("Devices") or []
        return {device["ID"]: device["Healthy"] for group in groups for device in group["Instances"]}

    def fate(self, seconds: float = 90.0, *, driver: str = "") -> Fate:
        """OK means a healthy device, or a fingerprint from the `driver` of this name."""

        def settled() -> Fate | None:
            if (status := self.process.poll()) is not None:
                fate, sign = {1: (Fate.ABORT, "failed to create plugin loader"), 2: (Fate.CRASH, "panic:")}[status]
                assert sign in self.log, "the agent ended for a reason other than its plugin"
                return fate
            if _DEAD.search(log := self.log):
                return Fate.DEAD
            if _SKIPPED.search(log) and "Nomad agent started" in log:
                return Fate.SKIP
            listed = driver in self.node().get("Drivers", {}) if driver else any(self.devices().values())
            if not listed:
                return None
            # A device whose stream has ended is listed for a moment, before the log says so.
            return Fate.DEAD if wait_for(lambda: _DEAD.search(self.log), 2.0, interval=0.1) else Fate.OK

        fate = wait_for(settled, seconds, interval=0.1)
        assert fate or "Nomad agent started" not in self.log, "the agent runs, and has not said what became of it"
        return fate or Fate.HANG

    def requests(self) -> list[dict[str, Any]]:
        """What a plugin that was started with RECORDING has been sent."""
        path = self.home / RECORDING[1]
        *whole_lines, _ = (path.read_text() if path.exists() else "").split("\n")
        return [line for line in map(json.loads, whole_lines) if line["direction"] == "received" and "body" in line]

    def set_configs(self) -> list[SetConfigRequest]:
        sent = [request["wire"] for request in self.requests() if request["method"] == "SetConfig"]
        return [SetConfigRequest.FromString(bytes.fromhex(request)) for request in sent]


@contextlib.contextmanager
def agent_with(
    plugin: Sequence[str | Path],
    config: Mapping[str, Any] | None = None,
    *,
    machine: Topology | None = None,
    client: str = "",
    files: Mapping[str, bytes] | None = None,
    smbios_speed: int = 0,
) -> Iterator[Agent]:
    """In a config, {home} is the agent's folder. `client` adds to its settings, and `files` to its folder.

    With `smbios_speed`, a stand-in for dmidecode reports so many MHz, as the real one does to root.
    """
    _heading, *routes = Path("/proc/self/net/route").read_text().splitlines()
    assert not routes, "the agent runs only under interop/loopback-only"
    with tempfile.TemporaryDirectory(prefix="nomad-") as folder:
        Path(folder).chmod(0o755)
        home, ports = Path(folder, "home"), [free_address().port for _ in range(3)]
        (home / "plugins").mkdir(parents=True)
        (home / "plugins/subject").write_text(f"#!/bin/sh\nexec {shlex.join(map(str, plugin))}\n")
        (home / "plugins/subject").chmod(0o755)
        for name, content in (files or {}).items():
            (home / name).write_bytes(content)
        block = "" if config is None else f"config {as_hcl(config)}".replace("{home}", str(home))
        (home / "dmidecode").write_text(f"#!/bin/sh\nprintf '\\tCurrent Speed: {smbios_speed} MHz\\n'\n")
        (home / "dmidecode").chmod(0o755)
        values = {"client": client, "config": block, "no_dmidecode": as_hcl(not smbios_speed)}
        (home / "agent.hcl").write_text(_SETTINGS.format(home=home, ports=ports, **values))
        needed: set[str | Path] = {sys.base_prefix, sys.prefix, ROOT, NOMAD.folder, PODMAN_PLUGIN.folder}
        mounts = [(path, path) for path in sorted(Path(each).resolve() for each in needed)]
        if machine:
            mock = write_machine(machine, Path(folder, "machine"))
            mounts += [(mock / name, Path("/", name)) for name in MOUNTED]
        argv: list[str | Path] = ["unshare", "--mount", PROGRAMS / "unprivileged", Path(folder, "stash")]
        argv += [*(path for mount in mounts for path in mount), "--"]
        argv += [NOMAD.folder / "env/bin/nomad", "agent", "-dev", "-config", home / "agent.hcl"]
        with (home / "output.log").open("wb") as log:
            process = subprocess.Popen(
                argv,
                cwd=home,
                # It runs df to measure its disk.
                env={"HOME": str(home), "TMPDIR": str(home), "PATH": f"{home}:{os.defpath}"},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        agent = Agent(process, home, ports[0])
        try:
            yield agent
        finally:
            # The whole group, since the agent leaves a plugin running when its SetConfig fails.
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            print(agent.log[-6000:])
