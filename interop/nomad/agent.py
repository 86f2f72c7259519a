"""The real Nomad agent with our plugins, set up so that it contacts nothing.

Left at its defaults an agent probes cloud metadata addresses, an update server, Consul and Docker, and
as root it creates cgroups. A network namespace does not block Unix sockets, hence the dead ones.
"""

import contextlib
import itertools
import json
import os
import re
import shlex
import signal
import subprocess
import sys
import tempfile
import urllib.request
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from interop.cache import Program
from interop.checking import ROOT
from interop.nomad.installs import NOMAD, PODMAN_PLUGIN
from interop.nomad.mock_machine import MOUNTED, write_machine
from wireproof_conformance.engine.process.local import kill_marked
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
  enabled               = true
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
{more}
"""
_LASTING = """
server {
  enabled          = true
  bootstrap_expect = 1
  heartbeat_grace  = "10m"
}
telemetry {
  publish_allocation_metrics = true
}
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
    home: Path
    port: int
    program: Path
    confinement: Callable[[], list[str | Path]]
    """The start of a command that runs as the agent's user."""
    flags: Sequence[str]
    process: subprocess.Popen[bytes] = field(init=False)
    _groups: list[subprocess.Popen[bytes]] = field(default_factory=list)

    def start(self) -> None:
        self.process = self.beside(self.program, "agent", *self.flags, "-config", self.home / "agent.hcl")

    def beside(self, *argv: str | Path) -> subprocess.Popen[bytes]:
        """A program with the agent's user, folder and log. It ends with the agent."""
        with (self.home / "output.log").open("ab") as log:
            process = subprocess.Popen(
                [*self.confinement(), *argv],
                cwd=self.home,
                # It runs df to measure its disk.
                env={"HOME": str(self.home), "TMPDIR": str(self.home), "PATH": f"{self.home}:{os.defpath}"},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self._groups.append(process)
        return process

    def end(self) -> None:
        # The whole group, since the agent leaves a plugin running when its SetConfig fails.
        for process in self._groups:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        # Log collectors have sessions of their own.
        kill_marked("HOME", str(self.home))

    def command(self, *arguments: str, stdin: str = "") -> subprocess.CompletedProcess[str]:
        """Of the `nomad` program, against this agent."""
        environment = {"NOMAD_ADDR": f"http://127.0.0.1:{self.port}", "HOME": str(self.home)}
        argv = [str(self.program), *arguments]
        return subprocess.run(argv, input=stdin, env=environment, capture_output=True, text=True, timeout=120)

    @property
    def log(self) -> str:
        """Its output and its log file. The output alone is held back until the node is ready."""
        return "".join(path.read_text(errors="replace") for path in sorted(self.home.glob("*.log")))

    def fetch(self, path: str, body: object = None, method: str | None = None, seconds: float = 60) -> bytes:
        """Raises OSError."""
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(f"http://127.0.0.1:{self.port}/v1/{path}", data, method=method)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=seconds) as response:
            return bytes(response.read())

    def get(self, path: str) -> Any:
        return json.loads(self.fetch(path))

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

    def fate(self, seconds: float = 240.0, *, driver: str = "", lasting: float = 2.0) -> Fate:
        """OK means a healthy device, or a fingerprint from the `driver` of this name, for `lasting` seconds."""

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
            return Fate.DEAD if wait_for(lambda: _DEAD.search(self.log), lasting, interval=0.1) else Fate.OK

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
    plugin: Sequence[str | Path], config: Mapping[str, Any] | None = None, **settings: Any
) -> Iterator[Agent]:
    """With one plugin, and started."""
    block = "" if config is None else f"config {as_hcl(config)}"
    with prepared_agent({"subject": plugin}, f'plugin "subject" {{\n{block}\n}}', **settings) as agent:
        agent.start()
        yield agent


@contextlib.contextmanager
def prepared_agent(
    plugins: Mapping[str, Sequence[str | Path]],
    blocks: str,
    *,
    machine: Topology | None = None,
    client: str = "",
    files: Mapping[str, bytes] | None = None,
    smbios_speed: int = 0,
    release: Program = NOMAD,
    lasting: bool = False,
) -> Iterator[Agent]:
    """In the plugin `blocks`, {home} is the agent's folder. `client` adds to its settings, and `files` to its folder.

    With `smbios_speed`, a stand-in for dmidecode reports so many MHz, as the real one does to root. A `lasting` agent
    is not in dev mode, so it keeps its state and its tasks when it is restarted.
    """
    _heading, *routes = Path("/proc/self/net/route").read_text().splitlines()
    assert not routes, "the agent runs only under interop/loopback-only"
    with tempfile.TemporaryDirectory(prefix="nomad-") as folder:
        Path(folder).chmod(0o755)
        home, ports = Path(folder, "home"), [free_address().port for _ in range(3)]
        (home / "plugins").mkdir(parents=True)
        scripts = {f"plugins/{label}": f"exec {shlex.join(map(str, argv))}" for label, argv in plugins.items()}
        for name, line in (scripts | {"dmidecode": f"printf '\\tCurrent Speed: {smbios_speed} MHz\\n'"}).items():
            (home / name).write_text(f"#!/bin/sh\n{line}\n")
            (home / name).chmod(0o755)
        for name, content in (files or {}).items():
            (home / name).write_bytes(content)
        more = blocks.replace("{home}", str(home)) + _LASTING * lasting
        values = {"client": client, "more": more, "no_dmidecode": as_hcl(not smbios_speed)}
        settings = _SETTINGS.format(home=home, ports=ports, **values)
        if release is not NOMAD:
            # Older releases refuse this setting. They find only the stand-in, which gives no speed.
            settings = re.sub(".*cpu_disable_dmidecode.*", "", settings)
        (home / "agent.hcl").write_text(settings)
        needed: set[str | Path] = {sys.base_prefix, sys.prefix, ROOT, release.folder, PODMAN_PLUGIN.folder}
        mounts = [(path, path) for path in sorted(Path(each).resolve() for each in needed)]
        if machine:
            mock = write_machine(machine, Path(folder, "machine"))
            mounts += [(mock / name, Path("/", name)) for name in MOUNTED]
        stashes = (Path(folder, f"stash{number}") for number in itertools.count())

        def confinement() -> list[str | Path]:
            paths = [path for mount in mounts for path in mount]
            return ["unshare", "--mount", PROGRAMS / "unprivileged", next(stashes), *paths, "--"]

        agent = Agent(home, ports[0], release.folder / "env/bin/nomad", confinement, [] if lasting else ["-dev"])
        try:
            yield agent
        finally:
            agent.end()
            print(agent.log[-6000:])
