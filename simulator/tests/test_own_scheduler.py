"""A user's scheduler in the reference Prophet."""

import pytest

import wireproof
from wireproof_protos.errors import InputError

SCENARIO = """{duration: 1m, settle: 2m, machines: {count: 6, zones: 3}, faults: [FAULTS],
    prophet: {shards: 6, location_labels: [zone], max_down_time: 20s, scheduler: "mine.py:Mine"}}"""
LOSE_ONE = "{at: 1s, crash: {machine: 0}}"
FIRST = "source = cluster.stores[0]; shard = next(source.shards)"


def scheduler(body, method="schedule(self, cluster)"):
    return {"mine.py": f"class Mine:\n    def {method}:\n        {body}\n"}


def test_a_scheduler_that_never_rests_breaks_an_invariant(run):
    restless = scheduler(f"{FIRST}; cluster.transfer(shard, cluster.random.choice(shard.stores))")

    assert "stores-at-rest" in run(SCENARIO.replace("FAULTS", ""), restless).failed


def test_prophet_repairs_whatever_the_scheduler_does_and_exact_agrees(run):
    idle = [run(SCENARIO.replace("FAULTS", LOSE_ONE), scheduler("pass"), exact=exact) for exact in (False, True)]

    assert (idle[0].failed, list(idle[0].rows("reasons"))) == ([], ["repair"])
    assert idle[0].summary.trace_hash == idle[1].summary.trace_hash


def test_an_object_chooses_where_repairs_go():
    class Last:
        def __init__(self):
            self.offers = []

        def place(self, candidates):
            self.offers.append({store.zone for store in candidates})
            return max(candidates, key=lambda store: store.id)

    policy = Last()
    machines = {"count": 9, "zones": 3}
    changes = {"machines": machines, "prophet.shards": 9, "prophet.location_labels": ["zone"], "prophet.balance": False}
    summary = wireproof.simulate("capacity", changes | {"prophet.scheduler": policy})

    assert (summary.verdict, policy.offers) == ("passed", [{"zone-0"}] * 3)
    assert [each.replicas[-1] for each in summary.stores if each.zone == "zone-0"] == [3, 3, 6]


@pytest.mark.parametrize(
    ("files", "words"),
    [
        (scheduler("1 / 0"), "raised ZeroDivisionError at line 3"),
        (scheduler("return [1]"), "returned list from schedule"),
        (scheduler(f"{FIRST}; cluster.move(shard, source, 'db-1')"), "at line 3: 'db-1' is no store"),
        (scheduler(f"{FIRST}; cluster.move(shard, source, source)"), "machine-0 already holds a replica of shard"),
        (scheduler("cluster.transfer(7, cluster.stores[0])"), "7 is no shard"),
        (scheduler("return None", "place(self, candidates)"), "returned None from place"),
        (scheduler("pass", "shedule(self, cluster)"), "has no method schedule or place"),
        (scheduler("pass", "__init__(self, size)"), "cannot be made without arguments"),
        ({"mine.py": "class Other: pass"}, "does not exist. Define a class Mine with schedule(cluster)"),
        ({"mine.py": "class Mine:\n    interval = 0\n    def schedule(self, cluster): pass"}, "has the interval 0"),
    ],
)
def test_a_mistake_is_blamed_on_the_scheduler(run, files, words):
    with pytest.raises(InputError) as refusal:
        run(SCENARIO.replace("FAULTS", "{at: 15s, crash: {machine: 0}}"), files)

    assert str(refusal.value).startswith("prophet.scheduler: mine.py:Mine ")
    assert words in str(refusal.value)
