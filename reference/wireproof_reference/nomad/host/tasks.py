"""What a host prepares for a task: its directories, environment and resources, and the StartTask request."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from wireproof_protos.nomad.config import Body
from wireproof_protos.nomad.topology import Topology
from wireproof_protos.pb import nomad_driver as pb
from wireproof_protos.pb.nomad_device import ContainerReservation

NODE_NAME, NODE_ID = "wireproof", "00000000-0000-4000-8000-000000000000"
_VARIABLE = re.compile(r"(?<!\$)\$\{\s*(?:env\.)?(\w+)\s*\}")


@dataclass(frozen=True, slots=True)
class TaskSpec:
    """One task of a job, as it is placed on a machine."""

    alloc_id: str
    config: Body
    """The content of its config block. A string may name a variable of its environment, as ${NOMAD_TASK_DIR}."""
    name: str = "task"
    job: str = "wireproof"
    group: str = "group"
    cores: int = 0
    """How many it reserves. With none it asks for `mhz`."""
    core_ids: Sequence[int] = ()
    """The scheduler's choice of cores. Without one, the host takes the lowest free ids."""
    mhz: int = 100
    memory_mb: int = 300
    env: Mapping[str, str] = field(default_factory=dict)
    devices: Sequence[str] = ()
    """Ids from the device plugin's fingerprint."""
    kill_timeout: float = 5.0
    kill_signal: str = ""
    restarts: int = 0
    """How often it is started again after a failure."""
    restart_delay: float = 15.0

    @property
    def key(self) -> str:
        return f"{self.alloc_id}/{self.name}"

    def id_of(self, start: int) -> str:
        return f"{self.key}/{start:08x}"


def allocation_of(task_id: str) -> str:
    return task_id.partition("/")[0]


@dataclass(frozen=True, slots=True)
class Layout:
    """The directories and log FIFOs of a task. They stay the same when it is restarted."""

    alloc_dir: str
    name: str

    @property
    def shared(self) -> str:
        return f"{self.alloc_dir}/alloc"

    @property
    def own(self) -> str:
        return f"{self.alloc_dir}/{self.name}"

    @property
    def directories(self) -> dict[str, int]:
        """With their modes, parents first."""
        inner = [f"{self.shared}/{name}" for name in ("data", "logs", "tmp")]
        inner += [f"{self.own}/{name}" for name in ("local", "secrets", "private")]
        return {
            self.alloc_dir: 0o755,
            **dict.fromkeys([self.shared, self.own, *inner], 0o777),
            f"{self.own}/tmp": 0o1777,
        }

    def fifo(self, stream: str) -> str:
        return f"{self.shared}/logs/.{self.name}.{stream}.fifo"

    def log(self, stream: str) -> str:
        return f"{self.shared}/logs/{self.name}.{stream}.0"


def lowest_free_cores(topology: Topology, held: Collection[int], count: int) -> list[int] | None:
    """As Nomad's community edition picks them, whatever their node. None if there are too few."""
    free = sorted(core.id for core in topology.usable_cores if core.id not in held)
    return free[:count] if len(free) >= count else None


def interpolated(value: Any, env: Mapping[str, str]) -> Any:
    """What else a string holds is left for the schema's decoding, so a variable's own text is escaped for that."""

    def replacement(found: re.Match[str]) -> str:
        return env[found[1]].replace("${", "$${").replace("%{", "%%{") if found[1] in env else found[0]

    if isinstance(value, Mapping):
        return {key: interpolated(item, env) for key, item in value.items()}
    if isinstance(value, list):
        return [interpolated(item, env) for item in value]
    return _VARIABLE.sub(replacement, value) if isinstance(value, str) else value


class TaskBuilder:
    """Makes the TaskConfig of any task on one machine."""

    def __init__(self, topology: Topology, folder: str, host_env: Mapping[str, str] | None = None) -> None:
        """`host_env` goes to every task that does not run in an image."""
        self._folder = folder
        self._host_env = host_env or {}
        self._speeds = {core.id: core.speed for core in topology.cores}
        self._compute = max(topology.usable_compute, 1)

    def layout(self, spec: TaskSpec) -> Layout:
        return Layout(f"{self._folder}/{spec.alloc_id}", spec.name)

    def build(
        self, spec: TaskSpec, start: int, able: pb.CapabilitiesResponse, devices: ContainerReservation | None = None
    ) -> pb.TaskConfig:
        """All but its msgpack_driver_config. `start` tells this start of the task from its others."""
        layout, mhz = self.layout(spec), sum(self._speeds[core] for core in spec.core_ids) or spec.mhz
        cpuset = ",".join(map(str, spec.core_ids))
        config = pb.TaskConfig(
            id=spec.id_of(start),
            name=spec.name,
            env=self._environment(spec, layout, able, mhz) | ({"NOMAD_CPU_CORES": cpuset} if cpuset else {}),
            alloc_dir=layout.alloc_dir,
            stdout_path=layout.fifo("stdout"),
            stderr_path=layout.fifo("stderr"),
            task_group_name=spec.group,
            job_name=spec.job,
            job_id=spec.job,
            alloc_id=spec.alloc_id,
            namespace="default",
            node_name=NODE_NAME,
            node_id=NODE_ID,
        )
        allocated, linux = config.resources.allocated_resources, config.resources.linux_resources
        allocated.cpu.cpu_shares = linux.cpu_shares = mhz
        allocated.memory.memory_mb, linux.memory_limit_bytes = spec.memory_mb, spec.memory_mb << 20
        linux.cpuset_cpus, linux.PercentTicks = cpuset, mhz / self._compute
        # An agent that cannot make a cgroup still names one. This name keeps a driver away from the machine's own.
        linux.cpuset_cgroup = f"{layout.alloc_dir}/no-cgroup"
        if devices is not None:
            _add_devices(config, devices)
        return config

    def _environment(self, spec: TaskSpec, layout: Layout, able: pb.CapabilitiesResponse, mhz: int) -> dict[str, str]:
        isolation = able.capabilities.fs_isolation if able.HasField("capabilities") else None
        # The agent gives an unveiled task bind mounts of the same directories.
        on_the_host = isolation in (pb.DriverCapabilities.NONE, pb.DriverCapabilities.UNVEIL)
        shared, own = (layout.shared, layout.own) if on_the_host else ("/alloc", "")
        return {
            **({} if isolation == pb.DriverCapabilities.IMAGE else self._host_env),
            "NOMAD_ALLOC_DIR": shared,
            "NOMAD_TASK_DIR": f"{own}/local",
            "NOMAD_SECRETS_DIR": f"{own}/secrets",
            "NOMAD_ALLOC_ID": spec.alloc_id,
            "NOMAD_SHORT_ALLOC_ID": spec.alloc_id[:8],
            "NOMAD_ALLOC_NAME": f"{spec.job}.{spec.group}[0]",
            "NOMAD_ALLOC_INDEX": "0",
            "NOMAD_TASK_NAME": spec.name,
            "NOMAD_GROUP_NAME": spec.group,
            "NOMAD_JOB_ID": spec.job,
            "NOMAD_JOB_NAME": spec.job,
            "NOMAD_NAMESPACE": "default",
            "NOMAD_DC": "dc1",
            "NOMAD_REGION": "global",
            "NOMAD_CPU_LIMIT": str(mhz),
            "NOMAD_MEMORY_LIMIT": str(spec.memory_mb),
            **spec.env,
        }


def _add_devices(config: pb.TaskConfig, reserved: ContainerReservation) -> None:
    config.env.update(reserved.envs)
    config.device_env.update(reserved.envs)
    for mount in reserved.mounts:
        config.mounts.add(task_path=mount.task_path, host_path=mount.host_path, readonly=mount.read_only)
    for node in reserved.devices:
        config.devices.add(task_path=node.task_path, host_path=node.host_path, cgroup_permissions=node.permissions)
