"""The kernel under a world that knows no protocol."""

from functools import partial

import pytest
from google.protobuf.duration_pb2 import Duration

from wireproof_reference.calls import Reply
from wireproof_reference.core import (
    Compute,
    Computed,
    Persist,
    Received,
    Send,
    SetTimer,
    Started,
    TimerFired,
    Write,
)
from wireproof_simulator.faults.active import ActiveFaults
from wireproof_simulator.faults.chaos import draw_faults
from wireproof_simulator.faults.kind import Fault
from wireproof_simulator.faults.kinds import BUILT_IN, fault_kinds
from wireproof_simulator.kernel.findings import Findings
from wireproof_simulator.kernel.hosting import Host
from wireproof_simulator.kernel.machines import EPOCH
from wireproof_simulator.kernel.network import JITTER, Links
from wireproof_simulator.kernel.run import Run
from wireproof_simulator.kernel.simulation import Simulation
from wireproof_simulator.kernel.world import Invariant, Plot, Violation, World
from wireproof_simulator.scenario.model import Machines
from wireproof_simulator.scenario.sites import deal_sites

SITES = deal_sites(Machines(zones=2, racks_per_zone=2), 8)
LINKS = Links(rack=0.001, zone=0.01, cross_zone=0.1, bandwidth=1000)


class Toy(World):
    invariants = (Invariant("kept", "Nothing is lost.", loses_data=True), Invariant("calm", "It ends.", "convergence"))
    plots = (Plot("Ticks", "per-second", {"ticks": "ticks"}, rate=True),)

    def __init__(self, seed=0, exact=False):
        self.sim = Simulation(SITES, LINKS, duration=100, seed=seed, exact=exact)
        self.network, self.machines = self.sim.network, self.sim.machines
        self.calm_from = 0
        self.seen = []

    def run(self, *faults, settle=60):
        run = Run(self.sim, {"toy": self}, settle)
        active = ActiveFaults(run, {})
        for fault in faults:
            active.inflict(fault)
        run.execute()
        return Findings(run)

    def note(self, what="closed"):
        self.seen.append((what, self.sim.now))

    def notes(self):
        return [what for what, _ in self.seen]

    def send(self, at, source, target, what):
        self.sim.at(at, self.network.send, self.machines[source], self.machines[target], self.note, what)

    def gauges(self):
        return {"ticks": 3 * self.sim.now}

    def unconverged(self):
        return [Violation("calm", "toy", "still busy")] if self.sim.now < self.calm_from else []


@pytest.fixture
def toy():
    return Toy()


def hit(kind, machine, at, lasts, **amounts):
    return Fault(at, fault_kinds()[kind](**amounts), "machine", (machine,), lasts)


def test_at_one_instant_faults_come_first_and_then_callbacks_by_order(toy):
    toy.sim.at(5, toy.note, "late", order=7)
    toy.sim.at(5, toy.note, "early", order=1)
    toy.sim.at(5, toy.note, "early too", order=1)
    toy.machines[0].on_crash.append(partial(toy.note, "crash"))

    toy.run(hit("crash", 0, 5, 1))

    assert toy.notes() == ["crash", "early", "early too", "late"]


@pytest.mark.parametrize(("target", "stated"), [(4, LINKS.rack), (2, LINKS.zone), (1, LINKS.cross_zone)])
def test_latency_follows_distance(toy, target, stated):
    toy.send(0, 0, target, "hello")
    toy.run()

    assert stated <= dict(toy.seen)["hello"] <= stated * (1 + JITTER)


def test_a_message_fares_the_same_whatever_else_is_sent():
    def arrivals(chatter, seed=0):
        toy = Toy(seed)
        for tick in range(300):
            for _ in range(chatter):
                toy.send(tick / 7, 0, 1, None)
            toy.send(tick / 7, 0, 1, tick)
        toy.run(hit("loss", 1, 5, 30, rate=0.4), hit("slow", 0, 10, 5, by="2s"))
        return [(what, time) for what, time in toy.seen if what is not None]

    assert arrivals(0) == arrivals(3) != arrivals(0, seed=1)
    assert 60 < 300 - len(arrivals(0)) < 110


def test_a_connection_keeps_order_and_loses_nothing_through_loss_and_slowness(toy):
    near = toy.network.connect(*toy.machines[:2])
    near.other.on_message, near.other.on_close = toy.note, toy.note
    for tick in range(400):
        toy.sim.at(tick / 10, near.send, tick)
    toy.sim.at(39.9, near.close)

    toy.run(hit("loss", 1, 3, 20, rate=0.7), hit("slow", 0, 10, 5, by="4s"), hit("slow", 1, 30, 2, by="30x"))

    assert toy.notes() == [*range(400), "closed"]
    assert dict(toy.seen)[110] > 15
    assert dict(toy.seen)[310] > 34


@pytest.mark.parametrize(("kind", "told"), [("partition", {"near", "far"}), ("crash", {"near"})])
def test_a_broken_connection_drops_what_was_on_its_way(toy, kind, told):
    near = toy.network.connect(*toy.machines[:2])
    near.on_close, near.other.on_close = partial(toy.note, "near"), partial(toy.note, "far")
    near.other.on_message = toy.note
    toy.sim.at(4.95, near.send, "in flight")
    toy.sim.at(5.005, lambda: toy.note(toy.network.connect(*toy.machines[:2]) or "refused"))

    toy.run(hit(kind, 1, 5, 0.01))

    assert sorted(toy.notes()) == sorted({*told, "refused"})


def test_a_partition_cuts_both_ways_and_leaves_each_side_whole(toy):
    for at, source, target in ((10, 0, 2), (10, 1, 3), (10, 0, 1), (10, 1, 0), (30, 1, 0)):
        toy.send(at, source, target, (at, source, target))

    toy.run(Fault(5, fault_kinds()["partition"](), "zone", (0,), 20))

    assert sorted(toy.notes()) == [(10, 0, 2), (10, 1, 3), (30, 1, 0)]


def test_a_pause_holds_events_up_and_a_crash_loses_them(toy):
    for index in (1, 2):
        toy.machines[index].at(6, toy.note, f"timer {index}")
        toy.machines[index].at(50, toy.note, f"later {index}")
        toy.send(7, 0, index, f"message {index}")

    toy.run(hit("pause", 1, 5, 10), hit("crash", 2, 5, 10))

    assert toy.seen == [("timer 1", 15), ("message 1", 15), ("later 1", 50)]


def test_overlapping_faults_last_until_the_last_heals(toy):
    toy.machines[0].on_restart.append(partial(toy.note, "restart"))
    for at in (4, 16, 31):
        toy.sim.at(at, lambda: toy.note(toy.machines[0].disk_full))

    toy.run(*(hit(kind, 0, at, lasts) for kind in ("crash", "disk_full") for at, lasts in ((5, 10), (10, 20))))

    assert toy.seen == [(False, 4), (True, 16), ("restart", 30), (False, 31)]


def test_a_skewed_clock_never_goes_back_and_runs_on_once_healed(toy):
    for at in (5, 15, 25, 70):
        toy.sim.at(at, lambda: toy.note([machine.time() - EPOCH for machine in toy.machines[:2]]))

    toy.run(hit("clock_skew", 0, 10, 10, by="30s"), hit("clock_skew", 1, 10, 10, by="-30s"))

    assert toy.notes() == [[5, 5], [45, 10], [55, 25], [100, 70]]


def test_transfers_share_a_machines_bandwidth_and_fail_with_the_link(toy):
    for source, target in ((0, 4), (0, 2), (1, 5), (3, 7)):
        ended = partial(lambda target, arrived: toy.note((target, arrived)), target)
        toy.network.transfer(toy.machines[source], toy.machines[target], 10_000, ended)

    toy.run(hit("crash", 7, 3, 1))

    ends = {what: round(time) for what, time in toy.seen}
    assert ends == {(7, False): 3, (4, True): 10, (5, True): 10, (2, True): 20}


def test_a_transfer_that_is_cut_or_slowed_holds_up_the_next_only_while_that_lasts(toy):
    first, *_ = [toy.network.transfer(toy.machines[0], toy.machines[n], 10_000, toy.note) for n in (2, 4, 6)]
    toy.sim.at(3, first.cut)

    toy.run(hit("slow", 0, 5, 20, by="4x"))

    assert [(arrived, round(time)) for arrived, time in toy.seen] == [(False, 3), (True, 28), (True, 38)]


def test_urgent_bytes_overtake_others_and_follow_a_link_that_slows_or_breaks(toy):
    def start(target, size, urgent):
        ended = partial(lambda target, arrived: toy.note((target, arrived)), target)
        toy.network.transfer(toy.machines[0], toy.machines[target], size, ended, urgent=urgent)

    start(2, 10_000, urgent=False)
    for target in (3, 4, 5):
        toy.sim.at(4, start, target, 10_000, True)

    toy.run(hit("slow", 0, 6, 8, by="4x"), hit("crash", 4, 22, 1))

    # The first has 8 s of bytes left at 6 s, and 6 s when the link heals at 14 s.
    ends = {what: round(time) for what, time in toy.seen}
    assert ends == {(3, True): 20, (4, False): 22, (5, True): 32, (2, True): 38}


def test_a_rewound_clock_runs_what_is_past_and_queues_the_rest(toy):
    def make_up():
        with toy.sim.rewound() as run_until:
            for at in (2, 7):
                toy.sim.at(at, toy.note, "late")
            run_until(5)
        toy.note("now")

    toy.sim.at(5, make_up)
    toy.run()

    assert toy.seen == [("late", 2), ("now", 5), ("late", 7)]


class Tally:
    """Counts requests in memory, and keeps the count on disk when told to."""

    def __init__(self, note):
        self.note = note

    def handle(self, event, now):
        match event:
            case Started(durable):
                self.count = int(durable.get("tally", {}).get(b"count", b"0"))
                return [SetTimer("tick", 1), SetTimer("tick", 8), SetTimer("never", 2), SetTimer("never", None)]
            case Received(peer, "save"):
                return [Persist([Write("tally", b"count", b"%d" % self.count)]), Compute("job", lambda: 42, work=2)]
            case Received(peer, _):
                self.count += 1
                return [Send(peer, self.count)]
            case TimerFired(what) | Computed(_, what):
                self.note(what)
        return []


def test_a_hosted_core_keeps_only_what_was_durable(toy):
    disk, hosts = {}, []

    def start():
        hosts.append(Host(toy.sim, toy.machines[0], Tally(toy.note), lambda sent: toy.note(sent.message), disk=disk))
        hosts[-1].start()

    def talk(life, *messages):
        for message in messages:
            hosts[life].receive("client", message)

    start()
    toy.machines[0].on_restart.append(start)
    toy.sim.at(1, talk, 0, "add", "save", "add", "add")
    toy.sim.at(20, talk, 0, "add")
    toy.sim.at(20, talk, 1, "add")
    toy.run(hit("crash", 0, 5, 10))

    assert toy.seen == [(1, 1), (2, 1), (3, 1), (42, 3), (2, 20), ("tick", 23)]


@pytest.mark.parametrize("exact", [False, True])
def test_only_an_exact_run_takes_messages_through_the_wire(exact):
    class Echo:
        def handle(self, event, now):
            toy.note(event.message.body)
            return [Send(event.peer, event.message.body)]

    toy, body = Toy(exact=exact), Duration(seconds=7)

    Host(toy.sim, toy.machines[0], Echo(), lambda sent: toy.note(sent.message)).receive("client", Reply(1, body))

    assert toy.notes() == [body, body]
    assert len({id(each) for each in (body, *toy.notes())}) == (3 if exact else 1)


def test_a_callback_comes_at_exactly_its_time_and_in_its_turn(toy):
    """In floats, now + (time - now) is often not the time."""
    times = [50 + number / 7 for number in range(100)]

    def schedule(turn):
        for time in times:
            toy.sim.at(time, toy.note, turn)

    for turn in range(6):
        toy.sim.at(turn * 7.77, schedule, turn)
    toy.run()

    assert any(7.77 + (time - 7.77) != time for time in times)
    assert toy.seen == [(turn, time) for time in times for turn in range(6)]


def test_a_machines_process_stands_still_in_a_pause_and_ends_in_a_crash(toy):
    def worker(machine):
        while True:
            yield machine.work(30)
            toy.note(machine.index)

    for machine in toy.machines[:2]:
        machine.spawn(worker(machine))

    toy.run(hit("pause", 0, 40, 5), hit("crash", 1, 40, 5))

    assert toy.seen == [(0, 30), (1, 30), (0, 65), (0, 95)]


def test_a_violation_ends_the_run_with_its_subjects_last_events(toy):
    toy.sim.at(1, toy.sim.record, "split", "shard 7", 8)
    toy.sim.at(2, toy.sim.record, "split", "shard 9", 10)
    toy.sim.at(3, toy.sim.violate, "kept", "shard 7", "entry 4 is gone")

    run = toy.run()

    kept, calm = run.invariants
    assert (kept.status, calm.status, run.outcome.kind, toy.sim.now) == ("failed", "not-run", "data-lost", 3)
    assert kept.violations[0].last_events == ["1.000s split 8"]


@pytest.mark.parametrize(
    ("calm_from", "faults", "end", "status"),
    [(0, [], 100, "passed"), (112, [], 115, "passed"), (999, [], 160, "failed"), (0, [(90, 40)], 130, "passed")],
)
def test_it_settles_after_load_and_faults_for_a_limited_time(toy, calm_from, faults, end, status):
    toy.calm_from = calm_from

    run = toy.run(*(hit("crash", 0, at, lasts) for at, lasts in faults))

    assert (toy.sim.now, run.invariants[1].status) == (end, status)
    assert set(run.charts[0].series["ticks"]) == {3}


def test_chaos_follows_the_seed_and_heals_in_time():
    draw = partial(draw_faults, sites=SITES, services=["a"], duration=3600, per_hour=300, kinds=BUILT_IN, longest=90)

    faults = draw(1)

    assert faults == draw(1) != draw(2)
    assert 240 < len(faults) < 360
    assert all(fault.at < fault.end <= 3600 for fault in faults)
    assert {type(fault.kind) for fault in faults} == set(BUILT_IN)
    assert {fault.scope for fault in faults} == {"machine", "rack", "zone", "service"}
