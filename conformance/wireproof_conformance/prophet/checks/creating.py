"""CreateResources, whose outcome only a watcher learns."""

from collections.abc import Iterable
from functools import partial

from wireproof_conformance.engine import MUST, SHOULD, Impact, expect, requirement
from wireproof_conformance.prophet.checks.foundations import CREATION, EVENTS, FENCES, IDS, REFUSALS, SHARDS, STATES
from wireproof_conformance.prophet.machines.base import consult
from wireproof_conformance.prophet.machines.destroying import destroying_sequences
from wireproof_conformance.prophet.sandbox import Sandbox
from wireproof_conformance.prophet.splitting import expect_unused
from wireproof_conformance.prophet.values import (
    changed,
    expect_alike,
    fields_of,
    replica_text,
    revised,
    roomy,
    shard_facts,
)
from wireproof_conformance.prophet.watch import Watch
from wireproof_protos.pb import prophet_meta as meta
from wireproof_protos.pb import prophet_metapb as metapb

_REFUSING = (*CREATION, *EVENTS, *REFUSALS)


def _made(box: Sandbox, watch: Watch, wanted: Iterable[meta.Shard]) -> set[int]:
    """The ids of the shards made of these entries. A later creation shows that their events have had their time."""
    box.create(watch, box.wanted_shard(f"y{box.new_id()}", "z", group=box.new_group()))
    watch.wait(lambda: False, 0.1)
    return {event.shard.id for each in wanted for event in watch.creations(each.unique)}


@requirement(
    "PRO-RES-001",
    MUST,
    "CreateResources leads to a create event with a fresh id and the requested group, range, `unique`, rule groups "
    "and data.",
    impact=Impact.STATEFUL,
    needs=(*IDS, "PRO-WAT-001"),
    consequence="Stores start a new shard from this event alone.",
)
def test_create(box: Sandbox) -> None:
    # The name of the default rule's group is only a SHOULD, so the server is asked for it.
    groups = sorted({rule.groupID for rule in box.default_rules()})
    wanted = box.wanted_shard(ruleGroups=groups, data=b"\x00\xff payload")
    made = box.create(box.watch(), wanted).shard
    names = ("group", "start", "end", "unique", "data")
    expect_alike(fields_of(made, names), fields_of(wanted, names), "The shard in the create event")
    expect(list(made.ruleGroups), "The ruleGroups of the new shard").to_be(list(wanted.ruleGroups))
    expect_unused(box, [made.id], "Ids of the new shard")


@requirement(
    "PRO-RES-002",
    MUST,
    "A created shard has the replicas its rules demand, on distinct stores, with fresh ids and initialMember set.",
    impact=Impact.STATEFUL,
    needs=CREATION,
    consequence="The shard cannot form a quorum, or loses two replicas with one store.",
)
def test_replicas(box: Sandbox) -> None:
    count = box.default_replicas()
    made = box.create(box.watch(), box.wanted_shard()).shard
    texts = list(map(replica_text, made.replicas))
    replicas = expect(texts, "The replicas of the new shard")
    replicas.to([replica.role for replica in made.replicas] == [metapb.Voter] * count, f"{count} voters")
    stores = {replica.containerID for replica in made.replicas}
    replicas.to(len(stores & box.snapshot().stores.keys()) == count, "each on another store, of those that exist")
    expect([replica.initialMember for replica in made.replicas], "Their initialMember").to_be([True] * count)
    expect_unused(box, [replica.id for replica in made.replicas], "Ids of the replicas", [made.id])


@requirement(
    "PRO-RES-003",
    SHOULD,
    "A created shard has state Creating, version 0 and confVer equal to its replica count.",
    impact=Impact.STATEFUL,
    needs=CREATION,
    consequence="Stores start the shard with the state and epoch in the create event.",
)
def test_state_and_epoch(box: Sandbox) -> None:
    made = box.create(box.watch(), box.wanted_shard(epoch=metapb.ResourceEpoch(confVer=9, version=9))).shard
    expected = shard_facts(made) | {"state": "Creating", "version": 0, "confVer": len(made.replicas)}
    expect_alike(shard_facts(made), expected, "The new shard")


@requirement(
    "PRO-RES-006",
    MUST,
    "CreateResources with the `unique` value of a waiting or running shard succeeds and makes no second shard.",
    impact=Impact.STATEFUL,
    needs=(*CREATION, *EVENTS),
    consequence="A caller that retries after a timeout gets two shards for the same keys.",
)
def test_unique(box: Sandbox) -> None:
    watch, wanted = box.watch(), box.wanted_shard()
    made = box.create(watch, wanted).shard
    box.peer.create_shards([wanted])
    expect(
        _made(box, watch, [wanted]),
        "The shards with one `unique` value, created again before the first had sent a heartbeat",
    ).to_be({made.id})
    box.peer.shard_heartbeat(box.report_of(changed(made, state=metapb.Running)))
    box.peer.create_shards([wanted])
    expect(
        _made(box, watch, [wanted]), "The shards with one `unique` value, created again while the first was running"
    ).to_be({made.id})


@requirement(
    "PRO-RES-007",
    MUST,
    "CreateResources accepts a batch of 4 shards.",
    impact=Impact.STATEFUL,
    needs=CREATION,
    consequence="A store's shard pool asks for four shards at a time, so it would never fill.",
)
def test_batch_of_four(box: Sandbox) -> None:
    watch, batch = box.watch(), [box.wanted_shard(start, f"{start}z") for start in "abcd"]
    box.hosts()
    with box.peer.tolerating_refusal() as errors:
        box.peer.create_shards(batch)
    expect(errors, "The errors for a batch of 4").to_be([])
    for wanted in batch:
        watch.first_of(partial(watch.creations, wanted.unique), f"a create event with unique {wanted.unique!r}")


@requirement(
    "PRO-RES-008",
    SHOULD,
    "CreateResources and RemoveResources refuse a batch of 5 shards, and carry out no part of it.",
    impact=Impact.STATEFUL,
    needs=(*_REFUSING, "PRO-RES-011"),
    consequence="The real server's limit is 4, so a client that is tested only against this one fails there.",
)
def test_batch_of_five(box: Sandbox) -> None:
    watch, batch = box.watch(), [box.wanted_shard(start, f"{start}z") for start in "abcde"]
    box.hosts()
    with box.peer.refusing("CreateResources with 5 shards"):
        box.peer.create_shards(batch)
    expect(_made(box, watch, batch), "The shards made of the refused batch").to_be(set())
    running = [box.running_shard(start, f"{start}z") for start in "fghij"]
    with box.peer.refusing("RemoveResources with 5 ids"):
        box.peer.remove_shards(report.shard.id for report in running)
    box.expect_known(*running, after="the refused batch")


@requirement(
    "PRO-RES-009",
    SHOULD,
    "CreateResources refuses a shard that already lists replicas, or that overlaps a shard with a higher version.",
    impact=Impact.STATEFUL,
    needs=_REFUSING,
    consequence="Prophet no longer chooses where the replicas go, or two shards hold the same keys.",
)
def test_invalid_entries(box: Sandbox) -> None:
    watch = box.watch()
    running = box.running_shard("a", "m")
    cases = {
        "that lists replicas": box.wanted_shard("n", "s", replicas=box.new_report().shard.replicas),
        "that overlaps a shard with a higher version": box.wanted_shard("f", "n"),
    }
    for what, wanted in cases.items():
        box.hosts()
        with box.peer.refusing(f"CreateResources for a shard {what}"):
            box.peer.create_shards([wanted])
    expect(_made(box, watch, cases.values()), "The shards made of refused entries").to_be(set())
    box.expect_known(running, after="the refusals")


@requirement(
    "PRO-RES-010",
    SHOULD,
    "With too few eligible stores creation fails, unless leastReplicas equals the number that can be placed.",
    impact=Impact.STATEFUL,
    needs=(*_REFUSING, *FENCES),
    consequence="A shard starts with fewer replicas than the caller agreed to, or cannot be created at all.",
)
def test_too_few_stores(box: Sandbox) -> None:
    stores = [box.fenced_store().id for _ in range(2)]
    wanted = box.wanted_shard(ruleGroups=box.fence(3))
    watch = box.watch()
    for least in ([], [3], [2]):
        for store in stores:
            box.peer.store_heartbeat(roomy(store))
        if least != [2]:
            with box.peer.refusing(f"CreateResources with leastReplicas {least}, for 3 voters on 2 stores"):
                box.peer.create_shards([wanted], least)
    made = box.create(watch, wanted, [2]).shard
    expect(sorted(replica.containerID for replica in made.replicas), "The stores of the new shard").to_be(
        sorted(stores)
    )


@requirement(
    "PRO-DES-010",
    MUST,
    "CheckResourceState lists running, waiting and unknown shards neither as destroyed nor as destroying.",
    impact=Impact.STATEFUL,
    needs=(*SHARDS, *STATES),
    consequence="A store deletes its replica of a live shard.",
)
def test_live_shards_are_not_listed(box: Sandbox) -> None:
    shards = {"running": box.running_shard("n", "z").shard.id, "unknown": box.new_id()}
    for kind in ("running", "unknown", "waiting"):
        shard_id = shards.get(kind) or box.create(box.watch(), box.wanted_shard()).shard.id
        listed = [shard_id in ids for ids in box.peer.check_states([shard_id])]
        expect(listed, f"Whether a shard that is {kind} is listed as destroyed, and as destroying").to_be(
            [False, False]
        )
    consult(box, destroying_sequences)


@requirement(
    "PRO-RES-016",
    SHOULD,
    "A CreateResources batch that holds the same `unique` value twice makes at most one shard for it.",
    impact=Impact.STATEFUL,
    needs=("PRO-RES-006",),
    consequence="Two shards are made for the same keys.",
)
def test_unique_within_a_batch(box: Sandbox) -> None:
    watch, wanted = box.watch(), box.wanted_shard()
    box.hosts()
    with box.peer.tolerating_refusal():
        box.peer.create_shards([wanted, wanted])
    made = _made(box, watch, [wanted])
    expect(made, "The shards created from a batch that holds one `unique` value twice").to(
        len(made) <= 1, "at most one"
    )


@requirement(
    "PRO-RES-017",
    SHOULD,
    "A created shard that has sent heartbeats is Running in init events, although its store still says Creating.",
    impact=Impact.STATEFUL,
    needs=(*CREATION, *SHARDS),
    consequence="A client that subscribes later sees another state than one that followed the events.",
)
def test_created_shard_is_listed_as_running(box: Sandbox) -> None:
    report = box.report_of(changed(box.create(box.watch(), box.wanted_shard()).shard, state=metapb.Creating))
    for count in range(1, 4):
        box.peer.shard_heartbeat(report)
        box.expect_known(revised(report, state=metapb.Running), after=f"heartbeat {count} that says Creating")
