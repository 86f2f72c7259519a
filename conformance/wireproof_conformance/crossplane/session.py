"""The state of one run against a function, from first contact to the end."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass

from wireproof_conformance.crossplane import made_up
from wireproof_conformance.crossplane.certificates import ClientIdentity, name_in
from wireproof_conformance.crossplane.client import SILENCE, Answer, Endpoint, FunctionClient, TargetClient
from wireproof_conformance.crossplane.compare import Comparer, everything_of, path_text, shown
from wireproof_conformance.crossplane.evidence import Evidence, observed_state
from wireproof_conformance.crossplane.launcher import GREETING_SECONDS, Launcher, silence_at
from wireproof_conformance.crossplane.options import FunctionOptions
from wireproof_conformance.crossplane.pipelines import Player
from wireproof_conformance.crossplane.scenario import load_scenario
from wireproof_conformance.crossplane.serving import Serving, tls_cause
from wireproof_conformance.crossplane.turns import Turn, take_turn
from wireproof_conformance.engine import Failed, NotRun, Run, Session
from wireproof_conformance.engine.sockets import refusal
from wireproof_conformance.engine.targets import CommandTarget
from wireproof_protos.crossplane import RECONCILE_SECONDS, RUN_FUNCTION, RUN_FUNCTION_V1BETA1
from wireproof_protos.errors import InputError
from wireproof_protos.pb import crossplane as pb
from wireproof_protos.wellknown import Object

_NOT_THE_FUNCTION = ("UNIMPLEMENTED", "UNAUTHENTICATED", "PERMISSION_DENIED", "UNAVAILABLE")


@dataclass(frozen=True)
class Contact:
    """One request under both versions of the service. v1beta1 is not tried if v1 stayed silent."""

    v1: Answer
    v1beta1: Answer | None


class FunctionSession(Session):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        assert isinstance(run.options, FunctionOptions)
        self.options = run.options
        self.scenario = load_scenario(self.options)
        self.scenario.hide_secrets(run.redactor)
        self.comparer = Comparer(self.options.ignore_path or [])
        self.contact: Contact | None = None
        self.client = TargetClient(run, Endpoint(run.target.address))
        self._identity = ClientIdentity(self.options.tls_certs_dir) if self.options.tls_certs_dir else None
        self._launcher = Launcher(run, self.options.tls_flag) if isinstance(run.target, CommandTarget) else None
        self._others: dict[str, FunctionClient] = {}
        self._player = Player(self.scenario, self.client, self._others)
        self.evidence = Evidence(self.scenario, self.client, self._player, self.blaming)
        self.serving = Serving(run, self.client, self._launcher, self._identity)

    def open(self) -> None:
        self._reach_others()
        if self.scenario.unwatched:
            self.run.note(self.scenario.unwatched)
        if self._launcher:
            self._launcher.find_a_way_in()
            self.client.reconnect(self._launcher.endpoint)
        else:
            super().open()
        with contextlib.suppress(NotRun):
            self._make_contact()

    def greet(self) -> None:
        address, endpoint = self.run.target.address, self.client.endpoint
        if self._identity:
            try:
                name = name_in(self._identity.presented(address, GREETING_SECONDS))
            except OSError as error:
                raise InputError(
                    f"the TLS handshake with {address} failed: {tls_cause(error)}. "
                    "Check the files in --tls-certs-dir, or leave it out for a function started with --insecure."
                ) from None
            endpoint = self._identity.endpoint(address, name or address.host)
        if silence := silence_at(endpoint, max(GREETING_SECONDS, self.options.wait or 0)):
            if self._identity:
                raise InputError(
                    f"the TLS handshake with {address} failed. The server {silence}. Check --tls-certs-dir."
                )
            hint = "Give --tls-certs-dir, or start it with --insecure." if "TLS" in silence else "Check the address."
            raise InputError(f"{address} {silence}. {hint}")
        self.client.reconnect(endpoint)

    def revive(self) -> None:
        super().revive()
        self.client.require_alive()

    def close(self) -> None:
        for client in (self.client, *self._others.values()):
            client.close()
        launched = ", with launches" if self._launcher else ""
        self.run.facts["tier reached"] = self.evidence.tier + launched
        if self.evidence.tier == "lifecycle" and (unused := self.scenario.connection_details.never_sent):
            self.run.note(
                f"No resource named {' or '.join(unused)} became ready, so its connection details were not sent."
            )

    def take(self, request: pb.RunFunctionRequest, name: str) -> Turn:
        return take_turn(self.client, request, self.scenario.cluster, name)

    def again(self, turn: Turn) -> Turn:
        return self.take(turn.request, f"{turn.name}, again")

    def expect_alike(
        self, baseline: Turn, changed: Callable[[], Turn], view: Callable[[Turn], Object] = everything_of
    ) -> None:
        """Fail if `changed` keeps differing from the baseline at a place that is not random."""
        if found := self.comparer.lasting(baseline, lambda: [self.again(baseline)], lambda: [changed()], view):
            difference, turn = found
            of_outcome = difference.path == ("outcome",)
            raise Failed(
                f"{'The outcome' if of_outcome else path_text(difference.path)} of {turn.name}",
                expected=f"{baseline if of_outcome else shown(difference.before)}, as for {baseline.name}",
                received=str(turn) if of_outcome else shown(difference.after),
                exchange=[*baseline.final.entries, *turn.entries],
            )

    def _reach_others(self) -> None:
        named = {pair.partition("=")[0] for pair in self.options.function or []}
        for name, address in self.scenario.others.items():
            problem = refusal(address) or silence_at(Endpoint(address))
            if problem and name in named:
                raise InputError(f"--function {name}={address}: {problem}. Start it with --insecure first.")
            if not problem:
                self._others[name] = FunctionClient(self.run, Endpoint(address))
        steps = (*self.scenario.composition, *self.scenario.operation)
        if missing := {step.function for step in steps} - {self.scenario.target, *self._others}:
            self.run.note(f"The steps of {', '.join(sorted(missing))} were left out: no address reaches them.")

    def _make_contact(self) -> None:
        """The user's own request goes first, as the one least likely to do harm."""
        scenario = self.scenario
        steps = [step for step in scenario.composition or scenario.operation if step.function == scenario.target]
        observed = observed_state(scenario) if scenario.composition else None
        own = self._player.first_request(steps[0], observed) if steps else None
        first_in_pipeline = bool(steps) and steps[0] == (scenario.composition or scenario.operation)[0]
        candidates = [(own, "XFN-RES-004" if first_in_pipeline else "XFN-ROB-004")] if own else []
        candidates += [(made_up.request(given), "XFN-ROB-002") for given in self.evidence.made_up_inputs.values()]
        for request, blamed in candidates:
            with self.blaming(blamed):
                self.contact = self._try_versions(request)
                return

    def _try_versions(self, request: pb.RunFunctionRequest) -> Contact:
        client, deadline = self.client, self.run.deadline(RECONCILE_SECONDS)
        answers = []
        for version, method in (("v1", RUN_FUNCTION), ("v1beta1", RUN_FUNCTION_V1BETA1)):
            answers.append(answer := client.send(request, f"a first call, to {version}", method, deadline))
            if not answer.rejected or version == "v1":
                client.time(answer)
            if answer.status.code == "DEADLINE_EXCEEDED" and version == "v1":
                return Contact(answer, None)
            if answer.status.code in SILENCE:
                client.require_alive(answer)
        v1, v1beta1 = answers
        if v1.status.code == "UNIMPLEMENTED" or (v1.rejected and not v1beta1.rejected):
            client.method, client.control = RUN_FUNCTION_V1BETA1, v1beta1
        else:
            client.control = v1
        self._require_function(client.control)
        return Contact(v1, v1beta1)

    def _require_function(self, answer: Answer) -> None:
        """An error that any method gets does not come from a function."""
        code = answer.status.code
        if answer.rejected and (
            code in _NOT_THE_FUNCTION or code == self.client.connection.knock(GREETING_SECONDS).code
        ):
            raise InputError(
                f"{self.run.target.address} speaks HTTP/2 or gRPC, but serves no composition function: "
                f"RunFunction got {answer.status}. Check the address."
            )
