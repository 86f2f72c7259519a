"""The suite's declaration."""

import contextlib
import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from wireproof_conformance.crossplane.examples import options_at
from wireproof_conformance.crossplane.options import FILES_OPTION, OPERATION_OPTION, FunctionOptions
from wireproof_conformance.crossplane.session import FunctionSession
from wireproof_conformance.engine import CaseRules, Suite, reference_command

SAMPLES = Path(__file__).parent / "samples"

SAMPLE_FILES: dict[str, Any] = {
    "xr": SAMPLES / "xr.yaml",
    "composition": SAMPLES / "composition.yaml",
    "operation": SAMPLES / "operation.yaml",
    "observed_resources": [SAMPLES / "observed.yaml"],
    "required_resources": [SAMPLES / "required.yaml"],
    "required_schemas": SAMPLES / "schemas",
    "function_credentials": [SAMPLES / "credentials.yaml"],
}


@contextlib.contextmanager
def _reference(options: FunctionOptions) -> Iterator[FunctionOptions]:
    """Our function listens on loopback even by default, so its default port is safe to try."""
    own_files = options.xr or options.operation
    files = {} if own_files else {name: getattr(options, name) or sample for name, sample in SAMPLE_FILES.items()}
    command = reference_command("crossplane", "--address", "{address}", defect=options.defect)
    yield dataclasses.replace(options, command=command, hazards=True, default_port=True, **files)


SUITE = Suite(
    name="crossplane",
    title="Crossplane composition function",
    scope="Covers the RunFunction protocol and the serving contract, not whether the composed resources are right.",
    areas={
        "XFN-RPC": "Transport",
        "XFN-ROB": "Robustness",
        "XFN-TAG": "Tags",
        "XFN-TTL": "TTL",
        "XFN-DES": "Desired state",
        "XFN-CTX": "Context",
        "XFN-RES": "Results",
        "XFN-CND": "Conditions",
        "XFN-REQ": "Requirements",
        "XFN-CNV": "Convergence",
        "XFN-SEC": "Secrets",
        "XFN-OPS": "Operations",
        "XFN-CFG": "Flags",
        "XFN-TLS": "TLS",
        "XFN-LIFE": "Shutdown",
    },
    # From requests that Crossplane sends every day to those that may kill a server, then the launches.
    checks=tuple(
        f"wireproof_conformance.crossplane.checks.{module}"
        for module in (
            "transport",
            "concurrency",
            "pass_through",
            "desired_state",
            "requirements",
            "convergence",
            "caching",
            "results",
            "robustness",
            "launch",
        )
    ),
    session=FunctionSession,
    options=FunctionOptions,
    # With the control call that follows a silence, this makes Crossplane's two minutes.
    timeout=60.0,
    reference=_reference,
    reads_manifests=True,
    cases=CaseRules(
        options_at=options_at,
        usual_name="composition",
        independent=("XFN-RPC-00[1239]", "XFN-ROB-00[157]", "XFN-CFG-*", "XFN-TLS-*", "XFN-LIFE-*"),
        other_inputs=(FILES_OPTION, OPERATION_OPTION),
    ),
)
