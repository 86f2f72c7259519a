"""The server suite's declaration."""

import contextlib
import dataclasses
from collections.abc import Iterator

from wireproof_conformance.coala.server.options import TRACKER_PLACEHOLDER, ServerOptions
from wireproof_conformance.coala.server.session import ServerSession
from wireproof_conformance.coala.settings_file import PLACEHOLDER
from wireproof_conformance.engine import Suite, reference_command


@contextlib.contextmanager
def _reference(options: ServerOptions) -> Iterator[ServerOptions]:
    flags = ["--address", "{address}", "--settings", PLACEHOLDER, "--tracker-addr", TRACKER_PLACEHOLDER]
    yield dataclasses.replace(
        options.for_reference(),
        command=reference_command("coala-server", *flags, *options.data_flags, defect=options.defect),
        tracker_addr=options.tracker_addr or "127.0.0.1:0",
    )


SUITE = Suite(
    name="coala-server",
    title="COALA federated learning server",
    scope="Covers runs, aggregation and reporting as seen by clients and a tracker, not how well the model learns.",
    areas={
        "FL-WIRE": "Transport",
        "FL-PAY": "Payloads",
        "FL-RUN": "Runs",
        "FL-SEL": "Selection",
        "FL-OPS": "Operations",
        "FL-UPL": "Uploads",
        "FL-AGG": "Aggregation",
        "FL-TEST": "Testing",
        "FL-STOP": "Stop",
        "FL-REP": "Reporting",
    },
    # Checks that need other settings stand together, since each change is a restart.
    checks=(
        *(
            f"wireproof_conformance.coala.server.checks.{module}"
            for module in (
                "runs",
                "uploads",
                "stop",
                "payloads",
                "aggregation",
                "integers",
                "operations",
                "testing",
                "reporting",
            )
        ),
        "wireproof_conformance.coala.wire",
        "wireproof_conformance.coala.server.checks.breakdowns",
    ),
    session=ServerSession,
    options=ServerOptions,
    timeout=60.0,
    reference=_reference,
)
