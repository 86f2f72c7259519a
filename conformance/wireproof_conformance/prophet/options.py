"""The options of `wireproof check prophet`."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from wireproof_conformance.engine import CheckOptions, ContainerNeeds, Use, option
from wireproof_conformance.engine.targets import names_address, words_of
from wireproof_protos.address import Address
from wireproof_protos.errors import InputError, suggestion
from wireproof_protos.prophet import DEFAULT_PORT
from wireproof_protos.prophet.calls import TYPES

_SERVER, _LEADERSHIP = "The server", "Leadership"


class AdapterName(StrEnum):
    PROTOBUF = "protobuf"
    JSON = "json"


@dataclass(frozen=True, kw_only=True)
class ProphetOptions(CheckOptions):
    settings: Annotated[
        Path | None,
        option(
            "--settings",
            "FILE",
            "How the server is configured: replicas, joint consensus, down and merge times.",
            _SERVER,
        ),
    ] = None
    adapter: Annotated[
        AdapterName | None,
        option("--adapter", None, "How the server encodes shards and stores. By default this is detected.", _SERVER),
    ] = None
    unimplemented: Annotated[
        list[str] | None,
        option(
            "--unimplemented",
            "TYPE,...",
            "Never send these requests, such as AskBatchSplit. The checks that need them are not run.",
            _SERVER,
            use=Use.DATA,
        ),
    ] = None
    follower: Annotated[
        str | None,
        option("--follower", "ADDRESS", "A node of the same cluster that does not lead.", _LEADERSHIP, use=Use.REACH),
    ] = None
    follower_command: Annotated[
        str | None,
        option(
            "--follower-exec",
            "COMMAND",
            "With --exec or --image: start such a node in the same way."
            " {address} and {port} are its own; {leader} and {dir} are the target's.",
            _LEADERSHIP,
            use=Use.COMMAND,
        ),
    ] = None
    step_down: Annotated[
        str | None,
        option(
            "--step-down",
            "COMMAND",
            "A command that ends the target's leadership. "
            "{address} and {port} are filled in; also {pid} and {dir} with --exec, and {container} with --image.",
            _LEADERSHIP,
            use=Use.COMMAND,
        ),
    ] = None

    @property
    def never_sent(self) -> list[str]:
        """The names of the requests in --unimplemented."""
        words = [word.strip() for value in self.unimplemented or () for word in value.split(",")]
        return list(dict.fromkeys(_request_name(word) for word in words if word))

    def validate(self) -> None:
        super().validate()
        _ = self.never_sent
        if self.follower is not None:
            Address.parse(self.follower)
        if self.follower and self.follower_command:
            raise InputError("--follower and --follower-exec both name the follower. Give one.")
        if self.follower_command is not None:
            if self.address:
                raise InputError("--follower-exec goes with --exec. Beside an ADDRESS, use --follower ADDRESS.")
            if not any(map(names_address, words_of("--follower-exec", self.follower_command))):
                raise InputError("--follower-exec: put {address} or {port} in the command, to say where to listen.")
        if self.step_down is not None:
            words_of("--step-down", self.step_down)
            if (self.address or self.image) and ("{pid}" in self.step_down or "{dir}" in self.step_down):
                raise InputError("--step-down: {pid} and {dir} are known only with --exec. Write them out.")
            if not self.image and "{container}" in self.step_down:
                raise InputError("--step-down: {container} is known only with --image. Write it out.")

    def container_needs(self) -> ContainerNeeds:
        return ContainerNeeds(DEFAULT_PORT, host_network=self.follower_command is not None)


def _request_name(word: str) -> str:
    """From a name, the enum's spelling of it, or its number."""
    bare = word.casefold().removeprefix("type").removesuffix("req").replace("registercontainer", "register")
    for name, number in TYPES.items():
        if bare in (name.casefold(), str(number)):
            return name
    raise InputError(
        f"--unimplemented: there is no request {word!r}.{suggestion(word, TYPES)} Choose from {', '.join(TYPES)}."
    )
