"""100 XRs at once on the real control plane and in the simulator, with the same Composition and provisioning time."""

import random
import statistics
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import yaml

from interop.control_plane.kubernetes import named, until
from interop.control_plane.trials import add_composition
from wireproof_protos.plumbing.documents import Document
from wireproof_reference.crossplane.caller.statuses import Stage, as_observed
from wireproof_reference.crossplane.objects import condition_status, merged
from wireproof_simulator.scenario.load import setup_of
from wireproof_simulator.simulate import simulate
from wireproof_simulator.worlds.crossplane.manifests import BUILT_IN

pytestmark = pytest.mark.xdist_group("control-plane")

COMPOSITES, PROVISION_SECONDS, NAMESPACE = 100, 30, "counted"
KINDS = [
    named("sql.example.org/v1", "Database", "", NAMESPACE),
    named("storage.example.org/v1", "Bucket", "", NAMESPACE),
]
XR = merged(
    yaml.safe_load((BUILT_IN / "app.yaml").read_text()), named("platform.example.org/v1", "CountedApp", "", NAMESPACE)
)


def follow(api, kind, since, done, react):
    while not done.is_set():
        for since in api.changes(kind, since, 2):  # noqa: B020
            react(since)


def on_the_real_one(plane):
    api, done, chance = plane.api, threading.Event(), random.Random(1)
    composition = yaml.safe_load((BUILT_IN / "app-composition.yaml").read_text())
    add_composition(api, merged(composition, {"spec": {"compositeTypeRef": {"kind": XR["kind"]}}}))
    start = api.create(named("v1", "Namespace", NAMESPACE))
    created, ready, provisioning = {}, {}, {}

    def provide(body):
        if (uid := body["metadata"]["uid"]) not in provisioning:
            status = {"status": as_observed(body, Stage.READY, None)["status"]}
            seconds = PROVISION_SECONDS * chance.uniform(0.5, 1.5)
            provisioning[uid] = threading.Timer(seconds, api.patch, (body, status, "/status"))
            provisioning[uid].start()

    def note(body):
        if condition_status(body, "Ready") == "True":
            ready.setdefault(body["metadata"]["name"], time.monotonic())

    with ThreadPoolExecutor(3) as pool:
        watches = [pool.submit(follow, api, kind, start, done, provide) for kind in KINDS]
        watches.append(pool.submit(follow, api, XR, start, done, note))
        try:
            for name in (f"app-{number}" for number in range(COMPOSITES)):
                created[name] = time.monotonic()
                api.create(merged(XR, {"metadata": {"name": name}}))
            until(
                lambda: len(ready) == COMPOSITES or any(each.done() for each in watches),
                lambda: len(ready),
                seconds=600,
            )
            seconds, reconciles = (
                time.monotonic() - created["app-0"],
                plane.reconciles("countedapps.platform.example.org"),
            )
        finally:
            done.set()
    for watch in watches:
        watch.result()
    return (
        [ready[name] - created[name] for name in created],
        reconciles,
        len(provisioning),
        seconds,
        max(created.values()) - created["app-0"],
    )


def test_a_hundred_composites(plane):
    times, reconciles, resources, seconds, creating = on_the_real_one(plane)
    section = {"composites": COMPOSITES, "provision_time": f"{PROVISION_SECONDS}s", "create_over": f"{creating:.1f}s"}
    scenario = {"duration": f"{seconds:.0f}s", "settle": "0s", "machines": {"count": 3}, "crossplane": section}
    simulated = simulate(setup_of(Document(Path("scenario.yaml"), scenario)), seed=1)
    figures = {figure.name: figure.value for figure in simulated.figures}

    print(f"\n{COMPOSITES} XRs, created over {creating:.1f} s and followed for {seconds:.0f} s: real, and simulated")
    print(f"reconciles             {reconciles:6} {simulated.counters['reconciles']:6}")
    print(f"time to Ready, median  {statistics.median(times):6.1f} {figures['time_to_ready_median']:6.1f}")
    print(f"time to Ready, longest {max(times):6.1f} {figures['time_to_ready_max']:6.1f}")
    assert resources == simulated.counters["resources_created"] == 2 * COMPOSITES
    # Events that wait in the queue share a reconcile, so the real count varies with the machine's speed.
    assert 1 / 3 < reconciles / simulated.counters["reconciles"] < 3
