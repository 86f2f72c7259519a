"""Reaches the pipeline's functions, and starts those that are not running."""

import dataclasses
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from wireproof_conformance.composition.inputs.manifests import documents_in, name_of, of_kind
from wireproof_conformance.composition.options import CompositionOptions
from wireproof_conformance.crossplane.client import SILENCE, Answer, Endpoint, FunctionClient
from wireproof_conformance.crossplane.launcher import silence_at
from wireproof_conformance.crossplane.options import FunctionOptions
from wireproof_conformance.engine import Run, reference_command
from wireproof_conformance.engine.targets import AddressTarget, CommandTarget, words_of
from wireproof_conformance.engine.transcript import Transcript
from wireproof_protos.address import Address
from wireproof_protos.errors import InputError, suggestion
from wireproof_reference.calls import Call
from wireproof_reference.crossplane.caller import files
from wireproof_reference.crossplane.caller.pipeline import Step
from wireproof_reference.crossplane.objects import text

REFERENCE = FunctionOptions(command=reference_command("crossplane"))


class Functions:
    def __init__(self, run: Run, options: CompositionOptions, steps: Sequence[Step]) -> None:
        """Raises InputError for a function that nothing names a way to."""
        # A life has hundreds of calls, of which the checks show the few that matter.
        self._run = dataclasses.replace(run, transcript=Transcript())
        self._wait = options.wait
        self.ways = {
            step.function: _way_to(step.function, options, _reference_can_play(step.function, steps)) for step in steps
        }
        self._started: dict[str, CommandTarget] = {}
        self._clients: dict[str, FunctionClient] = {}

    def open(self) -> None:
        for name, way in self.ways.items():
            try:
                address = Address.parse(way.address) if way.address else self._start(name, way)
                AddressTarget(address, self._wait or 3.0).start()
                if silence := silence_at(Endpoint(address)):
                    raise InputError(f"{address} {silence}. Start it with --insecure.")
            except InputError as error:
                hint = f" Or give --function {name}=ADDRESS or --exec {name}=COMMAND." if way.image else ""
                raise InputError(f"function {name}: {error}{hint}") from None
            self._clients[name] = FunctionClient(self._run, Endpoint(address))

    def call(self, name: str, call: Call, label: str) -> Answer:
        client = self._clients[name]
        answer = client.send(call.body, label, call.method)
        if answer.status.code == "UNAVAILABLE" and not self.death(name):
            # A server may recycle a connection at any time.
            client.reconnect()
            answer = client.send(call.body, label, call.method)
        self._run.transcript.drain()
        return answer

    def silence(self, name: str, answer: Answer) -> str:
        """What became of a function that did not answer, or nothing."""
        return (self.death(name) or str(answer.status)) if answer.status.code in SILENCE else ""

    def death(self, name: str) -> str | None:
        return self._started[name].died(within=0.5) if name in self._started else None

    def close(self) -> None:
        for client in self._clients.values():
            client.close()

    def _start(self, name: str, way: FunctionOptions) -> Address:
        shared = self._run.shared
        target = self._started[name] = shared.get(dataclasses.replace(way, wait=self._wait))
        if target in shared.failed:
            raise InputError(shared.failed[target])
        if target.supervised is None or target.died():
            if not target.takes_address:
                # Left to itself, a function listens on every interface.
                target.words += ["--address", "{address}"]
            try:
                target.start([] if "--insecure" in target.words else ["--insecure"])
            except InputError as error:
                shared.failed[target] = str(error)
                raise
        return target.address


def _reference_can_play(name: str, steps: Sequence[Step]) -> bool:
    """It patches and transforms, renders its own templates, and with no input does what function-auto-ready does."""
    marks_ready = "auto-ready" in name or "reference" in name
    inputs = (step.input for step in steps if step.function == name)
    return all(text(given, "kind") in ("Resources", "Template") if given else marks_ready for given in inputs)


def _way_to(name: str, options: CompositionOptions, reference_fits: bool) -> FunctionOptions:
    """An exact name comes before a glob, and an option before a file."""
    given = list(_given(options))
    exact = (way for pattern, way in given if pattern == name)
    if way := next(exact, None) or next((way for pattern, way in given if fnmatchcase(name, pattern)), None):
        return way
    if options.reference and reference_fits:
        return REFERENCE
    for path in options.functions or ():
        if address := files.read_functions(path).get(name):
            return FunctionOptions(address=address)
    for function in of_kind(documents_in(options.functions or ()), "Function"):
        if name_of(function) == name and (package := text(function.data, "spec", "package")):
            return FunctionOptions(image=package)
    raise InputError(
        f"nothing says how to reach the function {name}.{suggestion(name, dict(given))} "
        f"Give --function {name}=ADDRESS, --exec {name}=COMMAND, --image {name}=IMAGE or --functions FILE."
    )


def _given(options: CompositionOptions) -> Iterator[tuple[str, FunctionOptions]]:
    for flag, word, pairs in (
        ("--function", "ADDRESS", options.function),
        ("--exec", "COMMAND", options.function_commands),
        ("--image", "IMAGE", options.function_images),
    ):
        for pair in pairs or ():
            name, _, value = pair.partition("=")
            if not (name and value) or " " in name:
                raise InputError(f"{flag} takes NAME={word}, where NAME is the function's in the pipeline.")
            if word == "ADDRESS":
                yield name, FunctionOptions(address=str(Address.parse(value)))
            else:
                words_of(flag, value)
                yield name, FunctionOptions(command=value) if word == "COMMAND" else FunctionOptions(image=value)
