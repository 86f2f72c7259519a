"""The turns that checks start from and look at. Each is played once, when a check first asks for it."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import TypeVar

from wireproof_conformance.crossplane import made_up
from wireproof_conformance.crossplane.client import TargetClient
from wireproof_conformance.crossplane.lifecycle import Lifecycle
from wireproof_conformance.crossplane.options import FILES_OPTION, OPERATION_OPTION, RESOURCES_OPTION
from wireproof_conformance.crossplane.pipelines import Play, Player
from wireproof_conformance.crossplane.scenario import Scenario
from wireproof_conformance.crossplane.turns import Turn, single, take_turn
from wireproof_conformance.engine import NotRun, Unsupported, once
from wireproof_conformance.engine.authoring.outcomes import Outcome
from wireproof_protos.pb import crossplane as pb
from wireproof_protos.wellknown import Object, from_struct, to_struct
from wireproof_reference.crossplane.caller.apply import observe
from wireproof_reference.crossplane.caller.composites import referring_to

Item = TypeVar("Item")


def observed_state(scenario: Scenario) -> pb.State:
    """Whatever the user lists counts as composed by this XR."""
    state = observe(referring_to(scenario.composite or {}, scenario.observed.values()), [])
    for key, body in scenario.observed.items():
        state.resources[key].resource.CopyFrom(to_struct(body))
    scenario.connection_details.add_to(state, scenario.observed)
    return state


class Evidence:
    def __init__(
        self,
        scenario: Scenario,
        client: TargetClient,
        player: Player,
        blaming: Callable[[str], AbstractContextManager[None]],
    ) -> None:
        self._scenario = scenario
        self._client = client
        self._player = player
        self._blaming = blaming
        self.tier = "envelope"

    @property
    def made_up_inputs(self) -> dict[str, Object | None]:
        """What may stand in for the user's steps. A live function is never sent an absent input."""
        if self._client.run.disposable:
            return {"no input": None, "an empty input": {}}
        return {} if self._scenario.given else {"an empty input": {}}

    @once
    def composition(self) -> Play:
        """One reconcile of the user's files exactly as they are."""
        if not self._scenario.composition:
            raise NotRun("This check needs an XR and a Composition that uses the function.", option=FILES_OPTION)
        with self._blaming("XFN-RES-004"):
            return self._player.play(self._scenario.composition, observed_state(self._scenario), "with the given files")
        raise NotRun("The files made the target stop answering.", blocked_by="XFN-RES-004")

    @once
    def operation(self) -> Play:
        if self._scenario.unwatched:
            raise NotRun(self._scenario.unwatched, option=RESOURCES_OPTION)
        if not self._scenario.operation:
            raise NotRun("This check needs an Operation that calls the function.", option=OPERATION_OPTION)
        with self._blaming("XFN-RES-004"):
            return self._player.play(self._scenario.operation, None, "of the Operation")
        raise NotRun("The Operation made the target stop answering.", blocked_by="XFN-RES-004")

    @property
    def plays(self) -> list[Play]:
        """Of all the user's files."""
        only_unwatched = self._scenario.unwatched and not self._scenario.composition
        plays = [self.operation] if self._scenario.operation or only_unwatched else []
        return [self.composition, *plays] if self._scenario.composition or not plays else plays

    @once
    def lifecycle(self) -> Lifecycle:
        if obstacle := self.composition.obstacle():
            raise obstacle
        lifecycle = Lifecycle(self._scenario, self._player)
        with self._blaming("XFN-CNV-003"):
            lifecycle.live()
            self.tier = "lifecycle"
            return lifecycle
        raise NotRun("The target stopped answering during the XR's life.", blocked_by="XFN-CNV-003")

    @once
    def starting_points(self) -> list[Turn]:
        """The user's steps, whatever came of them. Unless one was accepted, made-up requests too."""
        turns = [turn for play in _unless_impossible(lambda: self.plays) for turn in play.turns]
        for label, given in self.made_up_inputs.items():
            if not any(turn.accepted for turn in turns):
                with self._blaming("XFN-ROB-002"):
                    request, name = made_up.request(given), f"a made-up XR with {label}"
                    turns.append(take_turn(self._client, request, self._scenario.cluster, name, ordinary=True))
        if self.tier == "envelope" and any(turn.accepted for turn in turns):
            self.tier = "invariants"
        return turns

    @property
    def baselines(self) -> list[Turn]:
        """Accepted turns, to be changed one thing at a time."""
        return self._or_not_run([turn for turn in self.starting_points if turn.accepted])

    @property
    def envelopes(self) -> list[Turn]:
        """For what holds of a FATAL response too."""
        turns = self.starting_points
        accepted = [turn for turn in turns if turn.accepted]
        return self._or_not_run(accepted or [turn for turn in turns if not turn.final.rejected][:1])

    @property
    def real_baselines(self) -> list[Turn]:
        """Accepted turns of the user's own steps."""
        plays = self.plays
        turns = [turn for play in plays for turn in play.turns if turn.accepted]
        if not turns:
            raise next(filter(None, (play.obstacle() for play in plays)))
        return turns

    @property
    def played(self) -> list[Turn]:
        """Every turn on a request that Crossplane could send, the XR's whole life included."""
        history = _unless_impossible(lambda: self.lifecycle.history)
        return [*self.starting_points, *(turn for reconcile in history for turn in reconcile.play.turns)]

    @property
    def grown(self) -> list[Turn]:
        """One turn of each step, with as many of its resources observed as there ever were."""
        growth = _unless_impossible(lambda: self.lifecycle.growth)
        reached = [reconcile.play.turns for reconcile in growth if reconcile.plan]
        return reached[-1] if reached else self._or_not_run(self.starting_points)

    @property
    def accepted(self) -> list[Turn]:
        """Those whose last response was not FATAL, even if Crossplane could not use it."""
        return self._or_not_run([turn for turn in self.played if turn.final.accepted])

    @once
    def unusable(self) -> list[Turn]:
        """The answers to inputs that the function is unlikely to understand. A live one is sent none."""
        if not self._client.run.disposable:
            return []
        turns = self.starting_points
        start = next((turn for turn in turns if turn.request.HasField("input")), turns[0] if turns else None)
        if start is None:
            raise NotRun("No request was answered.", blocked_by="XFN-ROB-002")
        answers = []
        for label, given in made_up.unusable_inputs(from_struct(start.request.input)):
            with self._blaming("XFN-ROB-002"):
                request = start.changing(partial(made_up.set_input, given=given))
                self._client.run.transcript.start_exchange()
                answers.append(single(label, self._client.call(request, f"a request with {label}")))
                self._client.require_alive()
        return answers

    @property
    def answered(self) -> list[Turn]:
        """Every turn that ended in a response, FATAL or not."""
        return self._or_not_run([turn for turn in (*self.played, *self.unusable) if not turn.final.rejected])

    def nothing_to_judge(self, what: str) -> Outcome:
        """For a rule about each of something, when the function returned none."""
        if self._scenario.given and all(turn.accepted for turn in self.starting_points):
            return Unsupported(f"The function returned no {what} for these files.")
        return self._why_not_accepted() or NotRun(
            f"The function returned no {what} for the requests that wireproof made up.", option=FILES_OPTION
        )

    def _or_not_run(self, turns: list[Turn]) -> list[Turn]:
        if not turns:
            raise self._why_not_accepted() or NotRun("No request was answered.", blocked_by="XFN-ROB-002")
        return turns

    def _why_not_accepted(self) -> NotRun | None:
        if self._scenario.given:
            return next(filter(None, (play.obstacle() for play in self.plays)), None)
        turns = self.starting_points
        if not turns or any(turn.accepted for turn in turns):
            return None
        return NotRun(
            f"This check needs a request that the function accepts, and the one that wireproof made up got {turns[0]}.",
            option=FILES_OPTION,
        )


def _unless_impossible(get: Callable[[], Sequence[Item]]) -> Sequence[Item]:
    try:
        return get()
    except NotRun:
        return []
