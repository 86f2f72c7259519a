"""The client suite's declaration."""

import contextlib
import dataclasses
from collections.abc import Iterator

from wireproof_conformance.coala.client.options import SERVER_PLACEHOLDER, ClientOptions
from wireproof_conformance.coala.client.session import ClientSession
from wireproof_conformance.engine import Suite, reference_command


@contextlib.contextmanager
def _reference(options: ClientOptions) -> Iterator[ClientOptions]:
    sizes = options.partition_sizes or "48:12,144:36,96:24"
    flags = ["--address", "{address}", "--server-addr", SERVER_PLACEHOLDER, "--upload-delay", "0"]
    data = ["--partition-sizes", sizes, *options.data_flags]
    yield dataclasses.replace(
        options.for_reference(),
        command=reference_command("coala-client", *flags, *data, defect=options.defect),
        server_addr=options.server_addr or "127.0.0.1:0",
        partition_sizes=sizes,
        track=True,
    )


SUITE = Suite(
    name="coala-client",
    title="COALA federated learning client",
    scope="Covers operations and uploads as seen by a server, not how well the client's training learns.",
    areas={"FL-WIRE": "Transport", "FL-PAY": "Payloads", "FL-CLI": "Operations"},
    checks=(
        *(f"wireproof_conformance.coala.client.checks.{module}" for module in ("uploads", "work", "payloads")),
        "wireproof_conformance.coala.wire",
        "wireproof_conformance.coala.client.checks.unusual",
    ),
    session=ClientSession,
    options=ClientOptions,
    timeout=60.0,
    reference=_reference,
)
