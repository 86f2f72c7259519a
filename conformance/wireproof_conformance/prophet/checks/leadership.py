"""Nodes that do not lead."""

import contextlib
import shlex
from collections.abc import Iterator

from wireproof_conformance.engine import MUST, SHOULD, Impact, Inconclusive, NotRun, expect, requirement
from wireproof_conformance.engine.process import Process
from wireproof_conformance.engine.sockets import free_address, wait_for
from wireproof_conformance.engine.targets import CommandTarget, words_of
from wireproof_conformance.prophet.checks.foundations import IDS
from wireproof_conformance.prophet.samples import samples
from wireproof_conformance.prophet.sandbox import Sandbox
from wireproof_conformance.prophet.values import expect_alike, fields_of
from wireproof_protos.address import Address
from wireproof_protos.errors import InputError
from wireproof_protos.prophet import NOT_LEADER
from wireproof_protos.prophet.calls import name_of, request

_STEP_DOWN_SECONDS = 30.0
_CLOSE_SECONDS = 5.0


def _filled(words: list[str], address: Address, **more: object) -> list[str]:
    for name, value in {"address": address, "port": address.port, **more}.items():
        words = [word.replace(f"{{{name}}}", str(value)) for word in words]
    return words


@contextlib.contextmanager
def _follower(box: Sandbox) -> Iterator[Address]:
    options = box.session.options
    if options.follower:
        yield Address.parse(options.follower)
        return
    if not options.follower_command:
        raise NotRun("This check needs a node of the cluster that is not the leader.", option="--follower")
    target, address = box.run.command, free_address()
    process = target.launch(
        _filled(words_of("--follower-exec", options.follower_command), address, leader=target.address)
    )
    try:
        target.await_listener(process, address)
        yield address
    finally:
        process.stop(grace=0)


@requirement(
    "PRO-CON-009",
    MUST,
    "A node that is not the leader answers with the request's id and exactly the error `election: not leader`, and "
    "changes nothing.",
    impact=Impact.STATEFUL,
    needs=IDS,
    consequence="The real client looks for the leader only on exactly this text; otherwise the call just fails.",
)
def test_follower_refuses(box: Sandbox) -> None:
    with _follower(box) as address:
        follower = box.connect("follower", address)
        store = box.new_store()
        requests = [request("PutContainer", container=box.link.adapter.encode_store(store)), *samples(box)]
        if box.has("ResourceHeartbeat"):
            requests.append(box.new_report(stores=[store.id]).heartbeat(box.link.adapter))
        for sent in requests:
            reply = follower.attempt(sent, box.run.timeout)
            found = None if reply is None else fields_of(reply, ("id", "error"))
            expect_alike(found, {"id": sent.id, "error": NOT_LEADER}, f"The follower's reply to {name_of(sent)}")
    with box.peer.tolerating_refusal():
        kept, _ = box.peer.get_store(store.id)
        expect(kept.id, "The leader's record of a store that was sent only to the follower").to(
            kept.id != store.id, "no such store"
        )


@requirement(
    "PRO-CON-010",
    SHOULD,
    "A not-leader reply carries the leader's address once one is elected.",
    impact=Impact.STATEFUL,
    needs=("PRO-CON-009",),
    consequence="A client without access to etcd cannot find the leader.",
)
def test_follower_names_the_leader(box: Sandbox) -> None:
    with _follower(box) as address:
        follower = box.connect("follower", address)
        named = wait_for(lambda: follower.exchange(request(box.link.control)).leader, box.session.event_patience, 0.5)
    target, leader = box.run.target.address, expect(named, "The leader in a follower's reply")
    try:
        parsed = Address.parse(named)
    except InputError:
        parsed = None
    leader.to(parsed and parsed != address, f"the leader's address, {target}")
    # What it names is never dialled. A host has many spellings, but another port may be a proxy's or a mistake.
    if parsed and parsed.port != target.port:
        leader.to(box.session.options.address, f"the leader's address, {target}")
        raise Inconclusive(f"The follower names {named}, which may or may not be another address of {target}.")


@requirement(
    "PRO-WAT-014",
    MUST,
    "A node that loses leadership ends its watcher connections.",
    impact=Impact.STATEFUL,
    needs=("PRO-WAT-001",),
    last=True,
    consequence="Stores stay subscribed to a node that has no more events, and their routing goes stale.",
)
def test_watchers_end_with_the_leadership(box: Sandbox) -> None:
    if not (command := box.session.options.step_down):
        raise NotRun("This check needs a way to end the target's leadership.", option="--step-down")
    target, watch = box.run.target, box.watch()
    words = _filled(words_of("--step-down", command), target.address)
    if isinstance(target, CommandTarget) and target.supervised:
        folder = target.placeholders.get("{dir}", target.folder)
        words = _filled(words, target.address, dir=folder, **target.supervised.handles)
    box.transcript.note(f"ran {shlex.join(words)}")
    process = Process(words)

    def has_ended() -> bool:
        watch.peer.connection.poll()
        # An error makes the real client leave as well.
        return bool(watch.peer.connection.ended or any(arrival.response.error for arrival in watch.peer.arrivals))

    def is_follower() -> bool:
        with box.peer.off_the_record():
            reply = box.peer.attempt(request(box.link.control), 1.0)
        return reply is not None and reply.error == NOT_LEADER

    try:
        seen = wait_for(lambda: has_ended() or is_follower() or process.exit_status, _STEP_DOWN_SECONDS)
        if process.exit_status:
            raise Inconclusive(f"The --step-down command {process.ending}.{process.last_words()}")
        if not seen:
            raise Inconclusive(f"The target was not seen to lose its leadership within {_STEP_DOWN_SECONDS:g} s.")
        ended = wait_for(has_ended, _CLOSE_SECONDS)
        process.wait(_CLOSE_SECONDS)
    finally:
        process.stop()
    subject = f"The watcher's connection, {_CLOSE_SECONDS:g} s after the node answered as a follower"
    expect("ended" if ended else "still open", subject).to_be("ended")
