"""Small Compositions for the reference function's templates, and a quick way to judge them."""

import contextlib
import importlib

import yaml

from conformance.tests.crossplane_functions import serving
from wireproof_conformance.composition.samples import APIS
from wireproof_conformance.composition.suite import SUITE
from wireproof_conformance.engine import Failed, NotRun, Unsupported
from wireproof_conformance.engine.authoring.requirements import requirement_of
from wireproof_conformance.engine.running.examining import judging
from wireproof_reference.crossplane.function.compose import respond

CHECKS = {
    requirement.id: check
    for module in SUITE.checks
    for check in vars(importlib.import_module(module)).values()
    if (requirement := requirement_of(check))
}
NETWORK_ID = "observed.network.status.atProvider.id"


def reference(request, response):
    response.CopyFrom(respond(request))


def serving_the_reference():
    return serving(reference)


def resource(key, kind="Network", *, api="cloud.example.org/v1", metadata=None, **fields):
    """One line under `resources:`. Its values may hold {{ expressions }}."""
    body = {"apiVersion": api, "kind": kind, "metadata": metadata or {}}
    body |= fields.pop("body", None) or {"spec": {"forProvider": {"region": "north", **fields}}}
    return f"  {key}: {yaml.safe_dump(body, default_flow_style=True, default_style=None, width=9999)}"


def composition(*steps, kind="Shop", name="shop", labels=None, ready=True, **spec):
    """A step is the lines of a template after `resources:`, or a whole input."""
    inputs = [s if isinstance(s, dict) else {"kind": "Template", "template": f"resources:\n{s}"} for s in steps]
    pipeline = [{"step": f"step-{n}", "functionRef": {"name": "fn"}, "input": each} for n, each in enumerate(inputs)]
    pipeline += [{"step": "ready", "functionRef": {"name": "function-auto-ready"}}] * ready
    reference = {"apiVersion": "demo.example.org/v1", "kind": kind}
    return {
        "apiVersion": "apiextensions.crossplane.io/v1",
        "kind": "Composition",
        "metadata": {"name": name, "labels": labels or {}},
        "spec": {"compositeTypeRef": reference, "pipeline": pipeline, **spec},
    }


def xr(name="corner", kind="Shop", metadata=None, **spec):
    metadata = {"name": name, **(metadata or {})}
    return {
        "apiVersion": "demo.example.org/v1",
        "kind": kind,
        "metadata": metadata,
        "spec": {"region": "north", **spec},
    }


def definition(kind="Shop", **spec):
    [found] = (each for each in yaml.safe_load_all(APIS.read_text()) if each["spec"]["names"]["kind"] == kind)
    return found | {"spec": found["spec"] | spec}


def write(path, *documents):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(yaml.safe_dump_all(documents))
    return path


@contextlib.contextmanager
def life_of(address, folder, *documents, **options):
    """Yields a function from the end of a requirement's id to how its check ends. It needs no pytest session."""
    file = write(folder / "case.yaml", *documents)
    own_xrd = any(each["kind"] == "CompositeResourceDefinition" for each in documents)
    defaults = {"xrd": file if own_xrd else APIS, "crds": [file, APIS], "function": [f"*={address}"]}
    with judging(SUITE, SUITE.options(xr=file, composition=file, **defaults | options)) as judge:
        judge.session.open()

        def outcome(short_id):
            judge.run.requirement_id = f"XCO-{short_id}"
            try:
                CHECKS[f"XCO-{short_id}"](judge.session)
            except Failed as failure:
                return f"failed: {failure.received}"
            except NotRun as reason:
                return f"not-run: {reason.option or reason.blocked_by}"
            except Unsupported:
                return "unsupported"
            return "passed"

        outcome.session = judge.session
        yield outcome
