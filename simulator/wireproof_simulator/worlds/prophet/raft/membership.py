"""Who belongs to a group. A change gives a new membership, or is refused."""

from collections.abc import Iterable
from enum import Enum
from typing import NamedTuple


class Action(Enum):
    ADD_VOTER = "add voter"
    """Also promotes a learner."""
    ADD_LEARNER = "add learner"
    """Also demotes a voter."""
    REMOVE = "remove"


class Refusal(Enum):
    ALREADY_JOINT = "the group is already joint"
    NOT_JOINT = "the group is not joint"
    SIMPLE_WHILE_JOINT = "a joint group takes no simple change"
    JOINT_WITHOUT_VOTERS = "a group without voters cannot become joint"
    NO_VOTERS_LEFT = "no voter would be left"
    SEVERAL_VOTERS = "a simple change adds or removes one voter at most"


class ChangeRefused(Exception):
    def __init__(self, refusal: Refusal) -> None:
        super().__init__(refusal.value)
        self.refusal = refusal


Changes = Iterable[tuple[Action, int]]
"""Applied from first to last. Node 0 stands for nobody."""


class Membership(NamedTuple):
    incoming: frozenset[int] = frozenset()
    """The voters; while joint, those that will remain."""
    outgoing: frozenset[int] = frozenset()
    """While joint, the voters from before."""
    learners: frozenset[int] = frozenset()
    learners_next: frozenset[int] = frozenset()
    """Outgoing voters that become learners on leaving, since nobody is a voter and a learner at once."""
    auto_leave: bool = False

    @property
    def joint(self) -> bool:
        return bool(self.outgoing)

    @property
    def voters(self) -> frozenset[int]:
        return self.incoming | self.outgoing

    @property
    def members(self) -> frozenset[int]:
        return self.incoming | self.outgoing | self.learners

    def simple(self, changes: Changes) -> "Membership":
        if self.joint:
            raise ChangeRefused(Refusal.SIMPLE_WHILE_JOINT)
        changed = self.changed(changes)
        # With more than one, a majority from before and a majority from after need not share a voter.
        if len(changed.incoming ^ self.incoming) > 1:
            raise ChangeRefused(Refusal.SEVERAL_VOTERS)
        return changed

    def enter_joint(self, changes: Changes, *, auto_leave: bool = False) -> "Membership":
        if self.joint:
            raise ChangeRefused(Refusal.ALREADY_JOINT)
        if not self.incoming:
            raise ChangeRefused(Refusal.JOINT_WITHOUT_VOTERS)
        return self._replace(outgoing=self.incoming, auto_leave=auto_leave).changed(changes)

    def leave_joint(self) -> "Membership":
        if not self.joint:
            raise ChangeRefused(Refusal.NOT_JOINT)
        return Membership(self.incoming, learners=self.learners | self.learners_next)

    def changed(self, changes: Changes) -> "Membership":
        """Whether or not that is safe in one step."""
        voters, learners = self.incoming, self.learners
        for action, node in changes:
            nodes = {node} - {0}
            voters = voters | nodes if action is Action.ADD_VOTER else voters - nodes
            learners = learners | nodes if action is Action.ADD_LEARNER else learners - nodes
        if not voters:
            raise ChangeRefused(Refusal.NO_VOTERS_LEFT)
        return Membership(voters, self.outgoing, learners - self.outgoing, learners & self.outgoing, self.auto_leave)
