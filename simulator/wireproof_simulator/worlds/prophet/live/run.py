"""A scenario against an outside Prophet, from the first look at the server to the summary."""

import contextlib
import resource
from collections.abc import Callable
from typing import TextIO

from wireproof_protos.address import Address
from wireproof_protos.errors import InputError
from wireproof_protos.prophet.adapters import ADAPTERS, Adapter, MetadataError
from wireproof_protos.prophet.calls import request
from wireproof_protos.prophet.client import Client, Refused
from wireproof_protos.prophet.dialects import UNUSED_JOB, adapter_named_by, words_like_a_later_version
from wireproof_protos.prophet.events import EventType
from wireproof_reports.quantities import format_quantity
from wireproof_reports.simulation import SimulationSummary
from wireproof_simulator.kernel.world import figure
from wireproof_simulator.scenario.datacenter import Datacenter
from wireproof_simulator.scenario.defects import find_defect
from wireproof_simulator.scenario.setup import Setup
from wireproof_simulator.simulate import simulate
from wireproof_simulator.worlds.prophet.driver.own_scheduler import BUILT_IN
from wireproof_simulator.worlds.prophet.live.conduct import CALL_SECONDS
from wireproof_simulator.worlds.prophet.live.pace import MAX_LAG
from wireproof_simulator.worlds.prophet.live.server import LiveProphet
from wireproof_simulator.worlds.prophet.section import Prophet as Section
from wireproof_simulator.worlds.prophet.store.commands import Commands
from wireproof_simulator.worlds.prophet.store.replica import Replica
from wireproof_simulator.worlds.prophet.store.splits import Splits
from wireproof_simulator.worlds.prophet.world import ProphetWorld

_SPARE_FILES = 64


def parse_target(text: str, *, disposable: bool) -> Address:
    kind, _, address = text.partition("=")
    if kind != "prophet" or not address:
        raise InputError(f"--target {text}: write prophet=HOST:PORT. Only Prophet can be an outside server.")
    if not disposable:
        raise InputError(
            "--target fills the server with stores, shards and rules that cannot be deleted. "
            "If it is one to throw away, add --disposable."
        )
    return Address.parse(address)


def simulate_live(
    setup: Setup,
    address: Address,
    *,
    seed: int = 0,
    defect: str | None = None,
    trace_file: TextIO | None = None,
    progress: Callable[[float], object] = float,
    say: Callable[[str], object] = str,
) -> SimulationSummary:
    """As `simulate`. `say` is told what a person who waits for the run should know."""
    section = _section_of(setup, defect)
    _allow_a_socket_for_each(len(setup.sites))
    started: list[LiveProphet] = []
    try:
        with contextlib.ExitStack() as cleanup:
            leader, adapter = _inspect(address)
            client = cleanup.enter_context(Client(leader, adapter=adapter, timeout=CALL_SECONDS))

            def build(section: Section, datacenter: Datacenter) -> ProphetWorld:
                started.append(LiveProphet(datacenter.simulation, section, client, say))
                cleanup.callback(started[0].close)
                return ProphetWorld(section, datacenter, started[0])

            say(_forecast(setup, section, address))
            summary = simulate(
                setup, seed=seed, defect=defect, trace_file=trace_file, progress=progress, builders={"prophet": build}
            )
    except (ConnectionError, TimeoutError, Refused, MetadataError) as error:
        raise InputError(f"{address}: cannot set the cluster up: {error}. Try `wireproof check prophet`.") from None
    return _with_findings(summary, started[0], address)


def _section_of(setup: Setup, defect: str | None) -> Section:
    section: Section | None = setup.sections.get("prophet")
    if not section:
        raise InputError("--target: the scenario has no `prophet` section.")
    if section.zones:
        raise InputError("--target: an outside server stands in no simulated zone. Add --set 'prophet.zones=[]'.")
    if setup.operation_kinds:
        raise InputError("--target: `operations` need the simulated Prophet. No request drains a store or sets a key.")
    if section.reads.rate or section.scheduler != BUILT_IN:
        raise InputError(
            "--target: `prophet.reads` and `prophet.scheduler` need the simulated Prophet. Leave them out."
        )
    planted = find_defect(defect, setup.sections)
    if planted and planted.world == "prophet" and not issubclass(planted.part or object, Replica | Commands | Splits):
        raise InputError(f"--target: {defect} is a defect of the simulated Prophet, which the server replaces.")
    return section


def _allow_a_socket_for_each(machines: int) -> None:
    """Or stores that could not connect would look like the server's fault."""
    needed = machines + _SPARE_FILES
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if hard != resource.RLIM_INFINITY and hard < needed:
        raise InputError(f"--target: this needs {needed:,} open files, and {hard:,} are allowed. Raise `ulimit -n`.")
    if soft != resource.RLIM_INFINITY and soft < needed:
        resource.setrlimit(resource.RLIMIT_NOFILE, (needed, hard))


def _inspect(address: Address) -> tuple[Address, Adapter]:
    """The leader and its adapter, found by requests that change nothing."""
    with Client(address, timeout=CALL_SECONDS) as client:
        with client.watch(EventType.INIT) as watcher:
            if watcher.first.initEvent.ListFields():
                raise InputError(
                    f"{address}: it has stores or shards already, which the simulated ones would displace. "
                    "Start an empty server for each run."
                )
        job, split = client.pipeline([request("ExecuteJob", job=UNUSED_JOB), request("AskBatchSplit")])
        if words_like_a_later_version(job.error):
            raise InputError(f"{address}: it speaks the protocol of MatrixCube after v0.3.0, and the stores do not.")
        return client.address, ADAPTERS[adapter_named_by(split.error) or "protobuf"]


def _forecast(setup: Setup, section: Section, address: Address) -> str:
    duration, settle, down = (
        format_quantity(each, "seconds")
        for each in (setup.scenario.duration, setup.scenario.settle, section.max_down_time)
    )
    return (
        f"Running in real time against {address}: {duration}, and at most {settle} to settle. The stores report a "
        f"replica as down after {down}; the server's own limit, and how it schedules, are its own configuration."
    )


def _with_findings(summary: SimulationSummary, prophet: LiveProphet, address: Address) -> SimulationSummary:
    conduct = prophet.conduct.result(cut_short=summary.outcome.kind in ("unsafe", "data-lost"))
    figures = [
        figure("slowest_reply", "Slowest reply", prophet.conduct.slowest_reply, "seconds"),
        figure("leader_losses", "Times the leader was lost", prophet.subscription.losses),
        figure(
            "simulator_lag",
            "Furthest behind real time",
            prophet.pace.worst_lag,
            "seconds",
            f"the run would have stopped at {MAX_LAG:g} s",
        ),
    ]
    return summary.model_copy(
        update={
            "target": str(address),
            "verdict": "failed" if conduct.status == "failed" else summary.verdict,
            "invariants": [*summary.invariants, conduct],
            "figures": [*summary.figures, *(each.model_copy(update={"world": "prophet"}) for each in figures)],
        }
    )
