"""The life of the user's XR from nothing: each reconcile observes what the one before it applied."""

from collections.abc import Mapping
from dataclasses import dataclass

from wireproof_conformance.crossplane.compare import desired_view
from wireproof_conformance.crossplane.mixes import mixes
from wireproof_conformance.crossplane.pipelines import OTHERS_OPTION, Play, Player
from wireproof_conformance.crossplane.scenario import Scenario
from wireproof_conformance.engine import NotRun
from wireproof_protos.wellknown import Object
from wireproof_reference.crossplane.caller.apply import ApplyError, Plan, composite_conditions, observe, plan
from wireproof_reference.crossplane.caller.composites import referring_to
from wireproof_reference.crossplane.caller.pipeline import Fault
from wireproof_reference.crossplane.caller.statuses import MANAGED_FIELDS, TIME, Stage, as_observed, status_is_known
from wireproof_reference.crossplane.objects import mapping, merged

STEADY_RECONCILES = 3
RECONCILES_TO_SETTLE = 10
"""Counted from the last new resource."""
MOST_RECONCILES = 160
"""Enough for a chain of 50 resources, of which each waits until the one before it is ready."""
OBSERVED_OPTION = "--observed-resources"

_JUDGED_BY = {"kind": "XFN-DES-009", "name": "XFN-DES-010"}


@dataclass(frozen=True)
class Reconcile:
    occasion: str
    composite: Object
    observed: dict[str, Object]
    stages: dict[str, Stage]
    play: Play
    plan: Plan | None
    refusal: ApplyError | None
    """Why a run that did not fail gave no plan."""

    @property
    def all_ready(self) -> bool:
        complete = self.plan is not None and self.plan.apply.keys() == self.stages.keys()
        return complete and self.all_observed_ready

    @property
    def all_observed_ready(self) -> bool:
        return all(stage is Stage.READY for stage in self.stages.values())

    @property
    def has_statuses(self) -> bool:
        return any(stage is not Stage.CREATED for stage in self.stages.values())

    @property
    def view(self) -> Object:
        return desired_view(self.play.outcome.desired)


class Lifecycle:
    def __init__(self, scenario: Scenario, player: Player) -> None:
        assert scenario.composite is not None
        self._scenario = scenario
        self._composite = merged(scenario.composite, {"metadata": {"managedFields": MANAGED_FIELDS}})
        self._player = player
        self.history: list[Reconcile] = []
        """Every reconcile, side branches included."""
        self.growth: list[Reconcile] = []
        """From nothing until it is steady, fails or is given up."""
        self._mixed: list[Reconcile] = []

    def live(self) -> None:
        """A reconcile that fails ends its branch."""
        first = self._reconcile("with no composed resource yet", self._composite, {}, {})
        self.growth.append(first)
        if first.plan is None:
            return
        keys = list(first.plan.apply)
        for half in (keys[: len(keys) // 2], keys[len(keys) // 2 :]) if len(keys) > 1 else ():
            self._after(first, dict.fromkeys(half, Stage.CREATED))
        self._grow()
        if not ((last := self.growth[-1]).plan and last.stages):
            return
        regressed = self._after(last, dict.fromkeys(last.plan.apply, Stage.REGRESSED))
        if regressed.plan:
            self._after(regressed, dict.fromkeys(regressed.plan.apply, Stage.READY))
        if last.all_ready:
            # Only statuses that it has accepted, so that a refusal is about the mix.
            stages = [Stage.CREATED, Stage.READY, *([Stage.REGRESSED] if regressed.plan else [])]
            self._mixed = [self._after(last, mix) for mix in mixes(list(last.plan.apply), stages)]

    def must_tolerate(self, reconcile: Reconcile) -> bool:
        """Whether nothing that the suite made up can excuse a failure."""
        return not reconcile.has_statuses or self.is_mixed(reconcile)

    def is_mixed(self, reconcile: Reconcile) -> bool:
        return any(reconcile is mixed for mixed in self._mixed)

    @property
    def steady(self) -> bool:
        recent = self.growth[-STEADY_RECONCILES:]
        ready = len(recent) == STEADY_RECONCILES and all(reconcile.all_ready for reconcile in recent)
        return ready and all(reconcile.view == recent[0].view for reconcile in recent)

    def made_up(self, reconcile: Reconcile) -> list[str]:
        """The resources whose ready status the suite had to invent."""
        samples = self._scenario.observed
        return [key for key, body in reconcile.observed.items() if not status_is_known(body, samples.get(key))]

    def obstacle(self, reconcile: Reconcile) -> NotRun:
        """Why a reconcile with no plan keeps a check from judging."""
        if excuse := reconcile.play.excuse():
            return excuse
        failure, refusal = reconcile.play.outcome.failure, reconcile.refusal
        problem = f"Crossplane would apply nothing, because {refusal}" if refusal else failure
        reason = f"The XR's life could not be played on {reconcile.occasion}: {problem}."
        if refusal:
            own = any(refusal.key in turn.changed for turn in reconcile.play.turns)
            return (
                NotRun(reason, blocked_by=_JUDGED_BY.get(refusal.member, ""))
                if own
                else NotRun(reason, option=OTHERS_OPTION)
            )
        if failure and failure.fault not in (Fault.FATAL, Fault.RPC):
            return reconcile.play.obstacle() or NotRun(reason)
        if self.must_tolerate(reconcile):
            return NotRun(reason, blocked_by="XFN-CNV-003")
        if reconcile.all_observed_ready and not self.made_up(reconcile):
            return NotRun(reason)
        return NotRun(f"{reason} The statuses were made up.", option=OBSERVED_OPTION)

    def replay(self, reconcile: Reconcile) -> Reconcile:
        """The same reconcile once more, off the record."""
        return self._play(f"{reconcile.occasion}, again", reconcile.composite, reconcile.observed, reconcile.stages)

    def _grow(self) -> None:
        since_new = 0
        while not self.steady and since_new < RECONCILES_TO_SETTLE and len(self.growth) < MOST_RECONCILES:
            last = self.growth[-1]
            if last.plan is None:
                return
            seen = {key for reconcile in self.growth for key in reconcile.stages}
            since_new = since_new + 1 if last.plan.apply.keys() <= seen else 0
            stages = {key: last.stages[key].next if key in last.stages else Stage.CREATED for key in last.plan.apply}
            self.growth.append(self._after(last, stages))

    def _after(self, last: Reconcile, stages: Mapping[str, Stage]) -> Reconcile:
        assert last.plan is not None
        samples = self._scenario.observed
        observed = {key: as_observed(last.plan.apply[key], stage, samples.get(key)) for key, stage in stages.items()}
        reported = composite_conditions(last.composite, last.play.outcome, last.plan)
        status = merged(mapping(self._composite, "status"), last.plan.status)
        status |= {"conditions": [{"lastTransitionTime": TIME} | condition for condition in reported]}
        groups = {stage: [key for key in stages if stages[key] is stage] for stage in Stage}
        described = "; ".join(f"{_some(keys)} {stage.value}" for stage, keys in groups.items() if keys)
        occasion = f"observing {described or 'no composed resource'}"
        if absent := [key for key in last.stages if key in last.plan.apply and key not in stages]:
            occasion += f", with {_some(absent)} gone"
        return self._reconcile(occasion, self._composite | {"status": status}, observed, dict(stages))

    def _reconcile(self, occasion: str, composite: Object, observed: Object, stages: dict[str, Stage]) -> Reconcile:
        self.history.append(self._play(occasion, composite, observed, stages))
        return self.history[-1]

    def _play(self, occasion: str, composite: Object, observed: Object, stages: dict[str, Stage]) -> Reconcile:
        state = observe(referring_to(composite, observed.values()), observed.values())
        if stages:
            published = [key for key in state.resources if stages.get(key) in (Stage.READY, Stage.REGRESSED)]
            self._scenario.connection_details.add_to(state, published)
        play = self._player.play(self._scenario.composition, state, occasion)
        planned, refusal = None, None
        try:
            planned = None if play.outcome.failure else plan(composite, observed, play.outcome.desired)
        except ApplyError as error:
            refusal = error
        return Reconcile(occasion, composite, observed, stages, play, planned, refusal)


def _some(keys: list[str]) -> str:
    return ", ".join(keys[:3]) + (f" and {len(keys) - 3} more" if len(keys) > 3 else "")
