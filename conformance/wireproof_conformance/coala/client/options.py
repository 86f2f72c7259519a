"""The options of `wireproof check coala-client`."""

from dataclasses import dataclass
from typing import Annotated, NamedTuple

from wireproof_conformance.coala.options import PEERS, ModelOptions, whole_number
from wireproof_conformance.engine import ContainerNeeds, Use, option
from wireproof_protos.coala.dialects import CLIENT_PORT
from wireproof_protos.errors import InputError

SERVER_PLACEHOLDER = "{server_addr}"
_DATA = "Data and settings"


class Partition(NamedTuple):
    train: int
    test: int


@dataclass(frozen=True, kw_only=True)
class ClientOptions(ModelOptions):
    server_addr: Annotated[
        str | None,
        option(
            "--server-addr",
            "ADDRESS",
            "Required. Where the client uploads; wireproof listens there. It fills in {server_addr} in --exec.",
            PEERS,
            use=Use.REACH,
        ),
    ] = None
    data_index: Annotated[
        int, option("--data-index", "N", "The index of a partition that the client has; 0 by default.", _DATA)
    ] = 0
    partition_sizes: Annotated[
        str | None,
        option(
            "--partition-sizes",
            "TRAIN:TEST,...",
            "The numbers of training and test samples in each of the client's partitions, to check data_size against.",
            _DATA,
            use=Use.DATA,
        ),
    ] = None
    track: Annotated[bool, option("--track", None, "The client was started with client.track.", _DATA)] = False

    @property
    def partitions(self) -> list[Partition]:
        """Empty if they were not given."""
        if self.partition_sizes is None:
            return []
        pairs = [[whole_number(word) for word in pair.split(":")] for pair in self.partition_sizes.split(",")]
        if any(len(pair) != 2 or min(pair) < 0 for pair in pairs):
            raise InputError(
                f"--partition-sizes {self.partition_sizes!r}: write TRAIN:TEST for each, as in 48:12,96:24."
            )
        return [Partition(*pair) for pair in pairs]

    def container_needs(self) -> ContainerNeeds:
        return ContainerNeeds(CLIENT_PORT, host_network=True)

    def validate(self) -> None:
        super().validate()
        if self.server_addr is None and not self.reference:
            raise InputError(
                "wireproof has to play the server that the client uploads to. "
                "Add --server-addr with the address that the client was given."
            )
        self.validate_callback("--server-addr", self.server_addr, SERVER_PLACEHOLDER)
        if not 0 <= self.data_index < (len(self.partitions) or 2**31 - 1):
            raise InputError(f"--data-index {self.data_index} names no partition. They count from 0.")
