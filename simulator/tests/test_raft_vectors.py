"""The membership and quorum code against the test data of etcd-io/raft, which is not part of this repository."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

import pytest

from wireproof_simulator.worlds.prophet.raft.membership import Action, ChangeRefused, Membership, Refusal
from wireproof_simulator.worlds.prophet.raft.quorum import EVERYTHING, committed_index, vote_result

GIVEN = os.environ.get("WIREPROOF_RAFT_VECTORS")
CHECKOUT = Path(__file__).resolve().parents[2]
BESIDE = [folder / "shared/vectors/etcd-raft" for folder in CHECKOUT.parents[:2]]
FOLDER = Path(GIVEN) if GIVEN else next((folder for folder in BESIDE if folder.is_dir()), None)
FILES = sorted(FOLDER.rglob("*.txt")) if FOLDER else []

ACTIONS = {"v": Action.ADD_VOTER, "l": Action.ADD_LEARNER, "r": Action.REMOVE}
REFUSALS = {
    Refusal.ALREADY_JOINT: "config is already joint",
    Refusal.NOT_JOINT: "can't leave a non-joint config",
    Refusal.SIMPLE_WHILE_JOINT: "can't apply simple config change in joint config",
    Refusal.JOINT_WITHOUT_VOTERS: "can't make a zero-voter config joint",
    Refusal.NO_VOTERS_LEFT: "removed all voters",
    Refusal.SEVERAL_VOTERS: "more than one voter changed without entering joint config",
}

pytestmark = pytest.mark.skipif(not FOLDER, reason="set WIREPROOF_RAFT_VECTORS to a folder of etcd-io/raft's test data")


@dataclass
class Case:
    command: str
    arguments: str
    tokens: list[str]
    expected: list[str]

    def values(self, name):
        match = re.search(rf"\b{name}=(?:\(([^)]*)\)|(\S+))", self.arguments)
        return [each for each in re.findall(r"\w+", match[1] or match[2] or "") if each != "zero"] if match else []


def read_cases(path):
    lines = [line.rstrip() for line in path.read_text(encoding="utf-8").splitlines() if not line.startswith("#")]
    cases = []
    for question, answer in re.findall(r"(?s)(\S.*?)\n----\n(.*?)(?:\n\n|\Z)", "\n".join(lines)):
        first, _, rest = question.partition("\n")
        command, _, arguments = first.partition(" ")
        cases.append(Case(command, arguments, rest.split(), answer.strip().splitlines()))
    assert len(cases) == lines.count("----")
    return cases


def check_quorum(case):
    incoming, outgoing = ([int(node) for node in case.values(name)] for name in ("cfg", "cfgj"))
    values = zip(dict.fromkeys(incoming + outgoing), case.values("idx") or case.values("votes"), strict=True)
    known = {node: value for node, value in values if value != "_"}
    for one, other in ((incoming, outgoing), (outgoing, incoming)):
        if case.command == "vote":
            result = vote_result(one, other, {node: vote == "y" for node, vote in known.items()})
            assert [f"Vote{result.name.title()}"] == case.expected, case
        else:
            index = committed_index(one, other, {node: int(index) for node, index in known.items()})
            assert ("∞" if index == EVERYTHING else str(index)) == case.expected[-1].rpartition(">")[2], case


def check_change(case, membership):
    changes = [(ACTIONS[token[0]], int(token[1:])) for token in case.tokens if token[0] != "u"]
    try:
        changed = {
            "simple": lambda: membership.simple(changes),
            "enter-joint": lambda: membership.enter_joint(changes, auto_leave=case.values("autoleave") == ["true"]),
            "leave-joint": membership.leave_joint,
        }[case.command]()
    except ChangeRefused as refused:
        changed, printed = membership, [REFUSALS[refused.refusal]]
    else:
        printed = show(changed)
    assert printed == [re.sub(r" StateProbe match=0 next=\d+", "", line) for line in case.expected], case
    return changed


def show(membership):
    sets = {
        "voters=": membership.incoming,
        "&&": membership.outgoing,
        " learners=": membership.learners,
        " learners_next=": membership.learners_next,
    }
    line = "".join(f"{label}({' '.join(map(str, sorted(nodes)))})" for label, nodes in sets.items() if nodes)
    nodes = [f"{node}:" + " learner" * (node in membership.learners) for node in sorted(membership.members)]
    return [line + " autoleave" * membership.auto_leave, *nodes]


def test_the_folder_holds_vectors():
    assert any(read_cases(path) for path in FILES), f"no cases under {FOLDER}"


@pytest.mark.parametrize("path", FILES, ids=lambda path: str(path.relative_to(FOLDER)))
def test_vectors(path):
    membership = Membership()
    for case in read_cases(path):
        if case.command in ("committed", "vote"):
            check_quorum(case)
        else:
            membership = check_change(case, membership)
