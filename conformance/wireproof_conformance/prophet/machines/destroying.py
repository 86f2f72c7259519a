"""The destroying flow of a few shards at once, with its steps repeated and in any order that a store can survive."""

from dataclasses import dataclass, field

from hypothesis import strategies as st
from hypothesis.stateful import precondition, rule

from wireproof_conformance.engine import Failed, expect
from wireproof_conformance.prophet.machines.base import Finding, Machine, explore
from wireproof_conformance.prophet.session import ProphetSession
from wireproof_conformance.prophet.values import expect_alike, record_facts, revised, state_name
from wireproof_protos.pb import prophet_metapb as metapb
from wireproof_protos.prophet.calls import ShardReport

_SHARDS = 2
_WHICH = st.integers(0, _SHARDS - 1)


@dataclass
class _Shard:
    report: ShardReport
    says_destroying: bool = False
    index: int = 0
    remove_data: bool = False
    reported: dict[int, bool] = field(default_factory=dict)
    """Empty until there is a record."""

    @property
    def id(self) -> int:
        return self.report.shard.id

    @property
    def destroyed(self) -> bool:
        return bool(self.reported) and all(self.reported.values())

    @property
    def state(self) -> str:
        return "Destroyed" if self.destroyed else "Destroying"


class Destroying(Machine):
    def __init__(self, session: ProphetSession, breaches: dict[Failed, str]) -> None:
        super().__init__(session, breaches)
        self.shards = [_Shard(self.box.new_report(group=self.box.new_group())) for _ in range(_SHARDS)]

    @rule(which=_WHICH, index=st.integers(1, 2**64 - 1), count=st.integers(1, 3), remove_data=st.booleans())
    def create(self, which: int, index: int, count: int, remove_data: bool) -> None:
        shard = self.shards[which]
        listed = [replica.id for replica in shard.report.shard.replicas[:count]]
        with self.under("PRO-DES-006" if shard.destroyed else "PRO-DES-003" if shard.reported else "PRO-DES-002"):
            state = self.box.peer.create_destroying(shard.id, index, listed, remove_data)
            if not shard.reported:
                shard.index, shard.remove_data, shard.reported = index, remove_data, dict.fromkeys(listed, False)
            expect(state_name(state), "The state in the reply to CreateDestroying").to_be(shard.state)
            self.compare()

    # Without a record the real server exits. `compare` has just seen that it has one.
    @precondition(lambda self: any(shard.reported for shard in self.shards))
    @rule(which=_WHICH, place=st.integers(0, 2))
    def report(self, which: int, place: int) -> None:
        recorded = [shard for shard in self.shards if shard.reported]
        shard = recorded[which % len(recorded)]
        replica, was_destroyed = shard.report.shard.replicas[place].id, shard.destroyed
        if replica in shard.reported:
            shard.reported[replica] = True
        with self.under("PRO-DES-006" if was_destroyed else "PRO-DES-005" if shard.destroyed else "PRO-DES-004"):
            state = self.box.peer.report_destroyed(shard.id, replica)
            expect(state_name(state), "The state in the reply to ReportDestroyed").to_be(shard.state)
            self.compare()

    @rule(which=_WHICH, destroying=st.booleans())
    def send_heartbeat(self, which: int, destroying: bool) -> None:
        shard = self.shards[which]
        shard.says_destroying |= destroying
        shard.report = revised(
            shard.report, version=1, state=metapb.Destroying if shard.says_destroying else metapb.Running
        )
        with self.under(
            "PRO-RES-014" if shard.destroyed else "PRO-DES-012" if shard.says_destroying else "PRO-DES-010"
        ):
            self.box.peer.offer(shard.report)
            self.compare()
            if shard.destroyed:
                self.box.expect_known(gone=[shard.report], after="its destruction and a heartbeat")

    def compare(self) -> None:
        destroyed, destroying = self.box.peer.check_states(shard.id for shard in self.shards)
        for shard in self.shards:
            expect(shard.id in destroyed, f"Whether shard {shard.id} is listed as destroyed").to_be(shard.destroyed)
            if shard.destroyed:
                continue
            # The requirements leave open whether a record alone gets a shard listed.
            if shard.says_destroying or not shard.reported:
                subject = f"Whether shard {shard.id} is listed as destroying"
                expect(shard.id in destroying, subject).to_be(shard.says_destroying)
            if shard.reported:
                expected = metapb.DestroyingStatus(
                    index=shard.index, replicas=shard.reported, state=metapb.Destroying, removeData=shard.remove_data
                )
                found = self.box.peer.get_destroying(shard.id)
                expect_alike(record_facts(found), record_facts(expected), f"The record of shard {shard.id}")


def destroying_sequences(session: ProphetSession) -> Finding:
    return explore(session, Destroying)
