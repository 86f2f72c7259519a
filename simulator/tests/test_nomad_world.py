"""Cores, speeds, the scheduler and the invariants of the Nomad world."""

import io
import json

import pytest

from wireproof_protos.nomad.presets import PRESETS
from wireproof_protos.nomad.topology import Core, Grade, Topology
from wireproof_simulator.kernel.tasks import RoundRobin, Task
from wireproof_simulator.kernel.world import World
from wireproof_simulator.running import Running
from wireproof_simulator.scenario.defects import of_references
from wireproof_simulator.scenario.load import load_scenario
from wireproof_simulator.simulate import simulate
from wireproof_simulator.sweep.job import Job, run_job
from wireproof_simulator.worlds.nomad.cores import NumaAware, Placement, grant_of
from wireproof_simulator.worlds.nomad.defects import DEFECTS
from wireproof_simulator.worlds.nomad.invariants import INVARIANTS
from wireproof_simulator.worlds.nomad.node import Node
from wireproof_simulator.worlds.nomad.section import Nomad

TWO_SOCKET = PRESETS["two-socket"]
SMALL = [
    "duration=3m",
    "machines={count: 3, hardware: two-socket}",
    "nomad={tasks: {count: 6, cores: 16}}",
    "nomad.kills=[]",
    "faults=[]",
]


def figures(summary):
    return {figure.name: figure.value for figure in summary.figures}


def events(*assignments):
    trace = io.StringIO()
    summary = simulate(load_scenario("numa", [*SMALL, *assignments]), trace_file=trace)
    return summary, [json.loads(line) for line in trace.getvalue().splitlines()]


class Bench:
    """A Nomad world, or with `nomad` false its stand-in, and tasks of the test's own."""

    def __init__(self, *assignments, nomad=True):
        setup = load_scenario("numa", [*SMALL, "nomad.tasks=[]", "settle=10s", *assignments])
        self.running = Running(setup, {} if nomad else {"nomad": lambda *_: World()})
        self.simulation = self.running.env
        self.scheduler = self.running.worlds["nomad"] if nomad else RoundRobin(self.simulation)
        self.seen = []

    def submit(self, kind, cores, pinned=None, at=0):
        def note(what):
            return lambda each: self.seen.append((round(self.simulation.now), kind, what, each.machine.index))

        machine = None if pinned is None else self.simulation.machines[pinned]
        self.simulation.at(at, self.scheduler.submit, Task(kind, 0, cores, note("started"), note("lost"), machine))

    def run(self):
        self.running.run.execute()
        return self.seen


def test_lowest_core_ids_places_as_a_real_agent_did():
    cores = [Core(id_, node, base_speed=2000, max_speed=3500) for id_, node in enumerate((0, 0, 1, 1))]
    cores += [Core(4, 0, 0, Grade.EFFICIENCY, 1500, 3500), Core(5, 1, 0, Grade.EFFICIENCY, 0, 3500)]
    nomad = Nomad(reserved_cores="0")
    node = Node(None, nomad.configured(Topology((0, 1), ((10, 21), (21, 10)), tuple(cores))), nomad, Placement())
    granted = []

    for count, mhz in ((2, 0), (2, 0), (2, 0), (0, 3000), (1, 0), (0, 500), (0, 1)):
        task = Task("task", len(granted), count, mhz=mhz)
        if grant := node.offer(task):
            node.book(task, grant)
        granted.append(grant and (grant.cores, grant.mhz))

    assert granted == [((1, 2), 4000), ((3, 4), 3500), None, ((), 3000), None, ((), 500), ((), 1)]


@pytest.mark.parametrize(
    ("preset", "ids", "speed"),
    [
        ("two-socket", range(6), 1),
        ("two-socket", [15, 32], 1),
        ("two-socket", range(13, 19), 1 / (0.5 + 0.5 * 15.5 / 10)),
        ("chiplet", [7, 8], 2800 / 2400 / (0.5 + 0.5 * 11 / 10)),
        ("chiplet", [31, 32], 2800 / 2400 / (0.5 + 0.5 * 21 / 10)),
        ("hybrid", [15, 16], 2800 / 2400),
        ("cloud-vm", range(8), 2500 / 2400),
    ],
)
def test_speed_follows_the_formula(preset, ids, speed):
    topology = PRESETS[preset]

    assert grant_of(topology, [topology.cores[id_] for id_ in ids], 0.5).speed == pytest.approx(speed)


@pytest.mark.parametrize(
    ("preset", "free", "count", "chosen"),
    [
        ("two-socket", [*range(13, 22)], 4, [16, 17, 18, 19]),
        ("two-socket", [*range(8, 20)], 4, [16, 17, 18, 19]),
        ("chiplet", [24, 25, 26, 32, 33, 40, 41], 4, [32, 33, 40, 41]),
        ("hybrid", [14, 15, 16, 17], 2, [14, 15]),
    ],
)
def test_numa_aware_takes_the_closest_then_the_fastest_then_the_tightest(preset, free, count, chosen):
    topology = PRESETS[preset]

    assert (
        sorted(core.id for core in NumaAware().choose(topology, [topology.cores[id_] for id_ in free], count)) == chosen
    )


def test_the_built_in_passes_and_numa_aware_gets_more_work_done():
    lowest, aware = (simulate(load_scenario("numa", each), seed=1) for each in ([], ["nomad.placement=NUMA-aware"]))

    assert (lowest.verdict, aware.verdict) == ("passed", "passed")
    assert {each.status for each in lowest.invariants} == {"passed"}
    # Three for each plugin, one for each killed driver, and all but the driver's last for each agent that is left.
    assert lowest.counters["plugin_launches"] == 6 * 16 + 16 + 5 * 14
    assert figures(aware)["tasks_split"] < figures(lowest)["tasks_split"] / 2
    assert figures(aware)["tasks_finished"] > 1.05 * figures(lowest)["tasks_finished"]


def test_binpack_fills_few_machines_and_spread_uses_all():
    def machines_used(algorithm):
        _, trace = events("machines.count=2", "nomad.tasks={count: 4, cores: 8}", f"nomad.algorithm={algorithm}")
        return len({event["details"][0] for event in trace if event["event"] == "placed"})

    assert (machines_used("binpack"), machines_used("spread")) == (1, 2)


@pytest.mark.parametrize(
    ("fault", "seen"),
    [
        ("crash: {machine: %d}, for: 5s", [(60, "lost", True), (66, "started", True)]),
        ("crash: {machine: %d}, for: 60s", [(60, "lost", True), (81, "started", False)]),
        ("partition: {machine: %d}, for: 15s", []),
        ("partition: {machine: %d}, for: 60s", [(80, "lost", True), (81, "started", False)]),
        ("pause: {machine: %d}", [(80, "lost", True), (81, "started", False)]),
    ],
)
def test_a_task_moves_only_once_its_machine_has_been_silent_for_long_enough(fault, seen):
    def run(*assignments):
        bench = Bench(*assignments)
        bench.submit("client", 4)
        return bench.run()

    [(_, _, _, home)] = run()

    _, *later = run(f"faults=[{{at: 1m, {fault % home}}}]")

    assert [(time, what, machine == home) for time, _, what, machine in later] == seen


@pytest.mark.parametrize("process", ["driver", "agent"])
def test_tasks_run_on_and_are_recovered_when_a_process_is_killed(process):
    calm, _ = events()
    summary, trace = events(f"nomad.kills=[{{at: 1m, process: {process}}}]")

    assert summary.verdict == "passed"
    assert (summary.counters["tasks_recovered"], figures(summary)["tasks_lost"]) == (6, 0)
    assert [each["event"] for each in trace].count("started") == 6
    assert "tasks_recovered" not in calm.counters


@pytest.mark.parametrize("at", ["0.2s", "0.4s", "0.63s"])
def test_a_driver_that_dies_while_it_starts_tasks_starts_each_once(at):
    summary, trace = events(f"nomad.kills=[{{at: {at}, process: driver}}]")

    assert summary.verdict == "passed"
    assert [each["event"] for each in trace].count("started") == 6


def test_a_defect_that_the_suite_finds_in_a_driver_shows_in_the_simulation_too():
    setup = load_scenario("numa", [*SMALL, "nomad.kills=[{at: 1m, process: driver}]"])

    summary = simulate(setup, defect="handle-without-config")

    assert [each.name for each in summary.invariants if each.status == "failed"] == ["no-task-runs-twice"]


def test_a_task_is_known_by_its_id_whatever_environment_the_driver_gives_it():
    setup = load_scenario("numa", SMALL)

    summary = simulate(setup, defect="drops-the-environment")

    assert (summary.verdict, summary.trace_hash) == ("passed", simulate(setup, exact=True).trace_hash)


def test_no_defect_of_a_plugin_breaks_the_simulator_itself():
    setup = load_scenario("numa", [*SMALL, "nomad.kills=[{at: 1m, process: driver}, {at: 2m, process: agent}]"])
    names = [each.full_name for each in of_references() if each.world == "nomad" and each.part]

    verdicts = {name: run_job(Job(setup, 1, name)).result.verdict for name in names}

    assert set(verdicts.values()) == {"passed", "failed"}, [name for name in names if verdicts[name] == "error"]


def test_nothing_moves_while_the_scheduler_is_away():
    faults = "faults=[{at: 50s, %s: {service: nomad}, for: 60s}, {at: 1m, crash: {machine: 0}}]"

    for kind, moved_at in (("crash", 130), ("pause", 110), ("partition", 110)):
        summary, trace = events("nomad.tasks.count=8", faults % kind)

        assert summary.verdict == "passed"
        assert {round(event["time"]) for event in trace if event["event"] == "placed"} == {0, moved_at}


def test_a_pinned_task_evicts_plain_tasks_first_and_stays_with_its_machine():
    bench = Bench("machines.count=1", "faults=[{at: 1m, crash: {machine: 0}, for: 1m}]")
    bench.submit("task", 32)
    bench.submit("client", 32)
    bench.submit("store", 2, pinned=0, at=10)

    assert [each[:3] for each in bench.run()[2:]] == [
        (10, "task", "lost"),
        (11, "store", "started"),
        (60, "client", "lost"),
        (60, "store", "lost"),
        (121, "client", "started"),
        (121, "store", "started"),
    ]


def test_a_pinned_task_that_could_never_fit_evicts_nothing():
    bench = Bench("machines.count=1")
    bench.submit("task", 32)
    bench.submit("store", 65, pinned=0, at=10)

    assert bench.run() == [(1, "task", "started", 0)]


def test_without_nomad_tasks_are_dealt_out_and_restart_with_their_machines():
    bench = Bench("faults=[{at: 1m, crash: {machine: 1}, for: 1m}]", nomad=False)
    for kind in ("a", "b"):
        bench.submit(kind, 1000)

    assert bench.run() == [
        (0, "a", "started", 0),
        (0, "b", "started", 1),
        (60, "b", "lost", 1),
        (120, "b", "started", 1),
    ]


def test_too_little_room_is_safe_but_not_repaired():
    summary, _ = events("nomad.tasks.count=10", "settle=1m", "faults=[{at: 1m, crash: {machine: 0}}]")

    assert (summary.verdict, summary.outcome.kind) == ("failed", "not-repaired")
    assert summary.outcome.detail.endswith("no machine has room for 16 cores (and 1 more)")


@pytest.mark.parametrize("defect", list(DEFECTS), ids=lambda defect: defect.name)
def test_a_defect_trips_its_invariant(defect):
    summary = simulate(load_scenario("numa", ["duration=7m", "settle=1m", "faults[1]="]), seed=1, defect=defect.name)

    assert tuple(each.name for each in summary.invariants if each.status == "failed") == defect.breaks


def test_every_invariant_has_a_defect():
    assert {name for defect in DEFECTS for name in defect.breaks} == {each.name for each in INVARIANTS}
