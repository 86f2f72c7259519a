"""Runs many trials side by side on one real agent, each with a plugin of its own."""

import signal
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

from interop.nomad.agent import Agent, prepared_agent
from interop.nomad.jobs import PATIENCE, Subject, eventually
from interop.nomad.subjects import forked, nursery
from interop.nomad.trials import Trial

WATCH_SECONDS = 10.0
"""For what a defect is foretold to prevent. A sound plugin gets all the time that it needs for the same.

For what a defect is foretold to cause, it is the other way round.
"""
HELPER = "helper"
"""The driver for the tasks of device plugins."""
_CLIENT = 'cpu_total_compute = 100000\nreserved {\ncores = "0"\n}'


@dataclass(frozen=True)
class Part:
    name: str
    kind: str
    """A defect, `driver` or `device`."""
    is_device: bool
    trial: Trial
    options: Mapping[str, Any] = field(default_factory=dict)


def play(parts: Sequence[Part], restart_by: signal.Signals = signal.SIGKILL) -> dict[str, "Future[bool]"]:
    """The outcome of each trial, by name. If one trial restarts the agent, all must, and they do so together."""
    plugins = {part.name: forked("./nursery", part.name, part.kind) for part in parts}
    plugins |= {HELPER: forked("./nursery", HELPER, "driver")} if any(part.is_device for part in parts) else {}
    config = 'plugin "{0}" {{\nconfig {{\nvendor = "{0}"\ndevices_per_node = 2\n}}\n}}\n'
    with prepared_agent(plugins, "".join(map(config.format, plugins)), client=_CLIENT, lasting=True) as agent:
        agent.beside(*nursery("./nursery"))
        assert eventually((agent.home / "nursery").exists)
        agent.start()
        drivers = {HELPER if part.is_device else part.name for part in parts}
        assert eventually(lambda: agent.process.poll() is not None or _is_ready(agent, drivers))

        def restart() -> None:
            agent.process.send_signal(restart_by)
            agent.process.wait(PATIENCE)
            agent.start()

        together = threading.Barrier(len(parts), restart, PATIENCE)

        def run(part: Part) -> bool:
            is_sound = part.kind in ("driver", "device")
            watch, for_harm = (PATIENCE, 1.5 * WATCH_SECONDS) if is_sound else (WATCH_SECONDS, PATIENCE)
            driver = HELPER if part.is_device else part.name
            subject = Subject(agent, part.name, driver, watch, part.options, together.wait, for_harm)
            try:
                return part.trial(subject)
            finally:
                for job in subject.jobs:
                    job.probe.close()

        with ThreadPoolExecutor(len(parts)) as pool:
            return {part.name: pool.submit(run, part) for part in parts}


def _is_ready(agent: Agent, drivers: set[str]) -> bool:
    node = agent.node()
    return node.get("Status") == "ready" and drivers <= {
        name for name, each in node["Drivers"].items() if each["Healthy"]
    }
