from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule

from conformance.tests.toy.suite import SECRET
from wireproof_conformance.engine import MAY, MUST, SHOULD, Impact, expect, for_all, requirement, run_machine

WRITES = {"needs": ("TOY-KEY-001",), "impact": Impact.STATEFUL}


@requirement("TOY-NET-004", MUST, "A flood is survived.", impact=Impact.HAZARDOUS, last=True)
def test_flood(session):
    expect(session.ask("FLOOD"), "The answer").to_differ_from("")


@requirement("TOY-NET-001", MUST, "Junk is survived.")
def test_junk(session):
    session.ask("JUNK")


@requirement("TOY-NET-002", MAY, "ECHO is served.")
def test_echo(session):
    expect(session.ask("ECHO x"), "The answer").to_be("x")


@requirement("TOY-NET-003", SHOULD, "Errors do not quote their request.")
def test_quiet_errors(session):
    expect(session.ask(f"LOGIN {SECRET}"), "The answer").to_be("ERROR")


@requirement("TOY-KEY-002", MUST, "A value reads back.", **WRITES)
def test_round_trip(session, run):
    def reads_back(number):
        session.ask(f"SET n {number}")
        expect(session.ask("GET n"), "The value").to_be(str(number))

    for_all(run, st.integers(0, 10_000), reads_back)


@requirement("TOY-KEY-001", MUST, "SET is served.", impact=Impact.STATEFUL, consequence="Nothing can be stored.")
def test_set(session):
    expect(session.ask("SET a 1"), "The answer").to_be("OK")


@requirement("TOY-KEY-003", MUST, "It behaves like a map.", **WRITES)
def test_model(session, run):
    source = run.random()

    class Store(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.key, self.value = f"k{source.getrandbits(32)}", "NONE"

        @rule(value=st.integers(0, 9))
        def put(self, value):
            session.ask(f"SET {self.key} {value}")
            self.value = str(value)

        @rule()
        def delete(self):
            session.ask(f"DEL {self.key}")
            self.value = "NONE"

        @rule()
        def get(self):
            expect(session.ask(f"GET {self.key}"), "The value").to_be(self.value)

    run_machine(run, Store)


@requirement("TOY-KEY-004", MUST, "Values survive a crash.", launches=True, **WRITES)
def test_durable(session, run):
    session.ask("SET kept 5")
    run.command.restart()
    expect(session.ask("GET kept"), "The value after a restart").to_be("5")


@requirement("TOY-KEY-005", SHOULD, "Stands for a bug in a suite.")
def test_faulty(session):
    return {}[session.ask("PING")]
