"""The tracker suite's declaration."""

import contextlib
import dataclasses
from collections.abc import Iterator

from wireproof_conformance.coala.options import CoalaOptions
from wireproof_conformance.coala.tracker.session import TrackerSession
from wireproof_conformance.engine import ContainerNeeds, Suite, reference_command
from wireproof_protos.coala.dialects import TRACKER_PORT


class TrackerOptions(CoalaOptions):
    def container_needs(self) -> ContainerNeeds:
        return ContainerNeeds(TRACKER_PORT)


@contextlib.contextmanager
def _reference(options: CoalaOptions) -> Iterator[CoalaOptions]:
    command = reference_command(
        "coala-tracker", "--address", "{address}", "--state-dir", "{dir}", defect=options.defect
    )
    yield dataclasses.replace(options, command=command, hazards=True)


SUITE = Suite(
    name="coala-tracker",
    title="COALA tracking service",
    scope="Covers what the eight RPCs store and return, also with concurrent writers and after a crash.",
    areas={"FL-WIRE": "Transport", "FL-TRK": "Tracking"},
    checks=(
        "wireproof_conformance.coala.wire",
        *(f"wireproof_conformance.coala.tracker.checks.{module}" for module in ("writes", "reads", "keeping")),
    ),
    session=TrackerSession,
    options=TrackerOptions,
    timeout=20.0,
    reference=_reference,
)
