"""Jobs on a real agent. Each has one task, which is the suite's own probe."""

import contextlib
import json
import os
import signal
import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from interop.nomad.agent import Agent
from wireproof_conformance.engine.sockets import wait_for
from wireproof_conformance.nomad.tasks.probe import SHELL, Probe

Value = TypeVar("Value")

PATIENCE = 240.0
"""For what has to happen, on however busy a machine."""
SECOND = 10**9


def eventually(condition: Callable[[], Value], seconds: float = PATIENCE) -> Value:
    return wait_for(condition, seconds, 0.5)


@dataclass
class Subject:
    """A plugin on an agent."""

    agent: Agent
    name: str
    driver: str
    """Its own name, or for a device plugin that of a sound driver."""
    watch: float
    """How long to wait for what a sound plugin would bring about."""
    options: Mapping[str, Any] = field(default_factory=dict)
    """For a task's config: the report's counterexample."""
    restart_agent: Callable[[], object] = lambda: None
    watch_for_harm: float = PATIENCE
    """How long to wait for what only a defect would bring about."""
    jobs: list["Job"] = field(default_factory=list)

    @property
    def pids(self) -> list[int]:
        return list(map(int, (self.agent.home / f"{self.name}.pids").read_text().split()))

    def kill(self) -> None:
        os.kill(self.pids[-1], signal.SIGKILL)

    def messages(self, direction: str, method: str) -> int:
        *lines, _ = (self.agent.home / f"{self.name}.jsonl").read_text().split("\n")
        entries = map(json.loads, lines)
        return sum((each["direction"], each["method"]) == (direction, method) and "body" in each for each in entries)

    def devices(self) -> list[str]:
        groups = self.agent.node()["NodeResources"].get("Devices") or []
        return [device["ID"] for group in groups if group["Vendor"] == self.name for device in group["Instances"]]

    def job(self) -> "Job":
        self.jobs.append(Job(self))
        return self.jobs[-1]

    def running(self, **settings: Any) -> "Job":
        job = self.job().submit(**settings)
        assert job.probe.comes_up(), job.events()
        assert eventually(lambda: job.has("Started")), job.events()
        return job


class Job:
    def __init__(self, subject: Subject) -> None:
        self.id = uuid.uuid4().hex[:12]
        self.probe = Probe(subject.agent.home.with_name(self.id), PATIENCE)
        self._subject = subject
        self._agent = subject.agent

    def submit(
        self,
        config: Mapping[str, Any] | None = None,
        *,
        restarts: int = 0,
        cores: int = 0,
        devices: int = 1,
        **task: Any,
    ) -> "Job":
        """`task` adds to the task, in the API's terms."""
        subject = self._subject
        resources: dict[str, Any] = {"MemoryMB": 10, **({"Cores": cores} if cores else {"CPU": 10})}
        if subject.driver != subject.name:
            resources["Devices"] = [{"Name": f"{subject.name}/accelerator", "Count": devices}]
        task = {
            "Name": "task",
            "Driver": subject.driver,
            "Config": {"command": SHELL, "args": ["-c", self.probe.script], **(config or {})},
            "Resources": resources,
            "LogConfig": {"MaxFiles": 1, "MaxFileSizeMB": 1},
            **task,
        }
        group = {
            "Name": "group",
            "Tasks": [task],
            "EphemeralDisk": {"SizeMB": 10},
            "RestartPolicy": {"Attempts": restarts, "Delay": SECOND, "Interval": 3600 * SECOND, "Mode": "fail"},
            "ReschedulePolicy": {"Attempts": 0, "Unlimited": False},
        }
        self._agent.fetch(
            "jobs", {"Job": {"ID": self.id, "Type": "batch", "Datacenters": ["dc1"], "TaskGroups": [group]}}
        )
        return self

    def allocation(self) -> dict[str, Any]:
        """Empty until it is placed, and while the agent is away."""
        with contextlib.suppress(OSError):
            return dict(next(iter(self._agent.get(f"job/{self.id}/allocations")), {}))
        return {}

    @property
    def status(self) -> str:
        return str(self.allocation().get("ClientStatus", ""))

    def events(self, kind: str = "") -> list[dict[str, Any]]:
        events = (self.allocation().get("TaskStates") or {}).get("task", {}).get("Events") or []
        return [event for event in events if kind in ("", event["Type"])]

    def has(self, kind: str) -> bool:
        return bool(self.events(kind))

    def ends(self, seconds: float = PATIENCE) -> bool:
        return eventually(lambda: self.status in ("complete", "failed"), seconds)

    def stop(self) -> None:
        self._agent.fetch(f"job/{self.id}", method="DELETE")

    def on_the_client(self, action: str, body: object = None, seconds: float = 60) -> bytes | None:
        """None for an error."""
        with contextlib.suppress(OSError):
            return self._agent.fetch(f"client/allocation/{self.allocation().get('ID')}/{action}", body, seconds=seconds)
        return None

    def signal(self, name: str) -> bool:
        return self.on_the_client("signal", {"Signal": name, "Task": "task"}) is not None

    def logs(self) -> str:
        folder = next(self._agent.home.glob(f"data/alloc/{self.allocation()['ID']}/alloc/logs"))
        return "".join(path.read_text() for path in sorted(folder.glob("task.std*")))

    def is_under_control(self) -> bool:
        """Whether the agent's signal reaches the task, which is the first sign that it has been recovered."""
        self.signal("SIGUSR2")
        return "USR2" in self.probe.signals
