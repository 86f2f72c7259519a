"""The suite's declaration."""

import contextlib

from wireproof_conformance.composition.inputs.cases import find_cases
from wireproof_conformance.composition.options import CompositionOptions
from wireproof_conformance.composition.samples import faulty_examples
from wireproof_conformance.composition.session import CompositionSession
from wireproof_conformance.engine import CaseRules, Suite
from wireproof_protos.crossplane import RECONCILE_SECONDS

SUITE = Suite(
    name="composition",
    title="Crossplane Composition",
    scope="Covers what Crossplane and the API server make of each example XR, not what a provider or a cloud does.",
    areas={
        "XCO-PIP": "Pipeline",
        "XCO-API": "API server",
        "XCO-CON": "Connection details",
        "XCO-LOS": "Loss",
        "XCO-OWN": "Ownership",
        "XCO-RDY": "Readiness",
        "XCO-UPD": "Updates",
        "XCO-DEL": "Deletion",
        "XCO-EXP": "Expectations",
    },
    checks=tuple(
        f"wireproof_conformance.composition.checks.{module}"
        for module in ("pipeline", "acceptance", "connection", "loss", "readiness", "change", "expectations")
    ),
    session=CompositionSession,
    options=CompositionOptions,
    timeout=RECONCILE_SECONDS,
    # The reference stands in for functions, which each case starts by itself.
    reference=contextlib.nullcontext,
    defects=faulty_examples,
    reads_manifests=True,
    cases=CaseRules(find=find_cases),
)
