"""The tracker suite's declaration."""

import contextlib
import dataclasses
from collections.abc import Iterator

from wireproof_conformance.coala.options import CoalaOptions
from wireproof_conformance.coala.tracker.session import TrackerSession
from wireproof_conformance.engine import Suite, reference_command


@contextlib.contextmanager
def _reference(options: CoalaOptions) -> Iterator[CoalaOptions]:
    command = reference_command(
        "coala-tracker", "--address", "{address}", "--state-dir", "{dir}", defect=options.defect
    )
    yield dataclasses.replace(options, command=command, hazards=True)


SUITE = Suite(
    name="coala-tracker",
    title="COALA tracking service",
    scope="Covers what the eight RPCs store and return, not durability or concurrent writers.",
    areas={"FL-WIRE": "Transport", "FL-TRK": "Tracking"},
    checks=(
        "wireproof_conformance.coala.wire",
        *(f"wireproof_conformance.coala.tracker.checks.{module}" for module in ("writes", "reads")),
    ),
    session=TrackerSession,
    options=CoalaOptions,
    timeout=20.0,
    reference=_reference,
)
