"""Plays the user's pipelines through the reference caller, and keeps the target's turns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from wireproof_conformance.crossplane.client import Answer, FunctionClient, TargetClient
from wireproof_conformance.crossplane.options import FILES_OPTION, RESOURCES_OPTION
from wireproof_conformance.crossplane.scenario import Scenario
from wireproof_conformance.crossplane.turns import Turn, call_label
from wireproof_conformance.engine import NotRun
from wireproof_protos.pb import crossplane as pb
from wireproof_reference.calls import Call, Failure, Reply
from wireproof_reference.core import Send, Started
from wireproof_reference.crossplane.caller.pipeline import Fault, Outcome, PipelineRun, Step
from wireproof_reference.drivers.blocking import run_calls

OTHERS_OPTION = "--function NAME=ADDRESS"

_JUDGED_BY = {
    Fault.FATAL: "XFN-RES-004",
    Fault.RPC: "XFN-RES-004",
    Fault.OVERSIZED: "XFN-RPC-010",
    Fault.UNSTABLE: "XFN-REQ-002",
    Fault.LOOK_UP: "XFN-REQ-003",
    Fault.OUTPUT: "XFN-DES-012",
}


@dataclass(frozen=True)
class Play:
    turns: list[Turn]
    """The target's, in order."""
    outcome: Outcome
    skipped: list[Step]
    """The steps of functions that cannot be reached."""
    skipped_earlier: list[Step]
    """Those of them that come before a step of the target that was called."""
    target_finished: bool
    """Whether every step of the target was called and accepted."""
    meant_fatal: str | None

    @property
    def stumble(self) -> Turn | None:
        """The target's turn that ended the run, if one did."""
        return next((turn for turn in self.turns if not turn.accepted), None)

    def excuse(self) -> NotRun | None:
        """Why the run's failure, if it had one, may be no fault of the target."""
        failure, stumble = self.outcome.failure, self.stumble
        if failure and not stumble:
            return NotRun(f"Another function ended the pipeline: {failure}.", option=OTHERS_OPTION)
        if stumble and stumble.fault in (Fault.FATAL, Fault.RPC) and self.skipped_earlier:
            missing = self.skipped_earlier[0]
            reason = f"Without the earlier step {missing.name} ({missing.function}), {failure}."
            return NotRun(reason, option=OTHERS_OPTION)
        if stumble and stumble.fault is Fault.FATAL and stumble.met_not_found:
            return NotRun(f"After a required resource was not found, {failure}.", option=RESOURCES_OPTION)
        return None

    def obstacle(self) -> NotRun | None:
        """Why checks that need a successful run cannot have one."""
        if (failure := self.outcome.failure) is None:
            return None
        if excuse := self.excuse():
            return excuse
        if self.meant_fatal is not None and self.stumble and self.stumble.is_fatal_with(self.meant_fatal):
            return NotRun(
                "This check needs files that the function accepts, and --expect-fatal says that these are refused: "
                f"{failure}.",
                option=FILES_OPTION,
            )
        in_vain = failure.fault is Fault.UNSTABLE and self.stumble and not self.stumble.found_something
        blocker = "XFN-REQ-001" if in_vain else _JUDGED_BY[failure.fault]
        return NotRun(f"The files were not accepted: {failure}.", blocked_by=blocker)


class Player:
    def __init__(self, scenario: Scenario, target: TargetClient, others: Mapping[str, FunctionClient]) -> None:
        self._scenario = scenario
        self._target = target
        self._others = others

    def first_request(self, step: Step, observed: pb.State | None) -> pb.RunFunctionRequest | None:
        """What a step would be sent if it came first."""
        effects = self._run([step], observed).handle(Started(), 0.0)
        return next((effect.message.body for effect in effects if isinstance(effect, Send)), None)

    def play(self, steps: Sequence[Step], observed: pb.State | None, occasion: str) -> Play:
        reachable = {self._scenario.target, *self._others}
        run = self._run([step for step in steps if step.function in reachable], observed)
        answers: dict[str, list[Answer]] = {}

        def call(function: str, message: Call) -> Reply | Failure:
            label = f'step "{run.step.name}" {occasion}'
            if function != self._scenario.target:
                answer = self._others[function].send(message.body, f"{label}, to {function}", message.method)
            elif message.method != self._target.method:
                return Failure(message.id, "UNIMPLEMENTED")
            else:
                earlier = answers.setdefault(run.step.name, [])
                earlier.append(answer := self._target.call(message.body, call_label(label, earlier), ordinary=True))
            if answer.rejected:
                return Failure(message.id, answer.status.code, answer.status.detail)
            return Reply(message.id, answer.response)

        run_calls(run, call)
        failure = run.outcome.failure
        faults = {failure.step.name: failure.fault} if failure else {}
        turns = [Turn(f'step "{name}" {occasion}', calls, faults.get(name), name) for name, calls in answers.items()]
        last_called = max((place for place, step in enumerate(steps) if step.name in answers), default=0)
        skipped = [step for step in steps if step.function not in reachable]
        earlier = [step for step in steps[:last_called] if step in skipped]
        finished = sum(turn.accepted for turn in turns) == sum(s.function == self._scenario.target for s in steps)
        return Play(turns, run.outcome, skipped, earlier, finished, self._scenario.meant_fatal)

    def _run(self, steps: Sequence[Step], observed: pb.State | None) -> PipelineRun:
        scenario = self._scenario
        return PipelineRun(steps, observed, scenario.cluster, context=scenario.context, shortcut=False)
