"""The XR that a cluster sends a function, beside the one that our caller makes from the same files."""

import re
from functools import partial

import pytest

from interop.control_plane.apis import DEFINITIONS
from interop.control_plane.kubernetes import named, until
from interop.control_plane.trials import Trial, add_composition, serve_rewriting
from wireproof_conformance.crossplane.compare import differences, path_text, shown
from wireproof_protos.wellknown import from_struct
from wireproof_reference.crossplane.caller import composites
from wireproof_reference.crossplane.objects import merged

pytestmark = pytest.mark.xdist_group("control-plane")

VERSION = "platform.example.org/v1"
SECRETS = {"writeConnectionSecretsToNamespace": "default"}

EXPLAINED = {
    r"metadata\.(resourceVersion|generation|creationTimestamp|managedFields)": "the suites add what they need of these",
    r"metadata\.finalizers": "no function is called for an XR that is being deleted",
    r"spec(\.crossplane)?\.compositionRevisionRef\.name": "its suffix is a hash",
}
EXPLAINED_FOR_A_CLAIM = {r"metadata\.generateName": "we keep the claim's name, and Crossplane adds to it"}


def first_request_is_ours(name, kind, given, composition_spec, plane):
    seen = []
    server = serve_rewriting(plane, name, lambda request, response: seen.append(request))
    composition = named("apiextensions.crossplane.io/v1", "Composition", name)
    composition["spec"] = composition_spec | {
        "compositeTypeRef": {"apiVersion": VERSION, "kind": kind},
        "pipeline": [{"step": "only", "functionRef": {"name": name}}],
    }
    add_composition(plane.api, composition)
    until(lambda: plane.api.serves(given))
    plane.api.create(given)
    request = until(lambda: seen)[0]
    server.stop(None)

    theirs = from_struct(request.observed.composite.resource)
    is_claim = given["kind"] != kind
    body = composites.for_claim(given, kind) if is_claim else given
    body = merged(body, {"metadata": {member: theirs["metadata"][member] for member in ("name", "uid")}})
    definition = next(each for each in DEFINITIONS if each["spec"]["names"]["kind"] == kind)
    ours = composites.bound_to(composites.as_created(body, definition), composition)
    patterns = [*EXPLAINED, *(EXPLAINED_FOR_A_CLAIM if is_claim else ())]
    unexplained = [
        f"{path_text(each.path)}: Crossplane has {shown(each.before)}, and we have {shown(each.after)}"
        for each in differences(theirs, ours)
        if not any(re.fullmatch(pattern, path_text(each.path)) for pattern in patterns)
    ]
    assert not unexplained, "\n".join(unexplained)


def trial(name, kind, given_kind, namespace, spec, composition_spec):
    given = merged(named(VERSION, given_kind, name, namespace), {"metadata": {"labels": {"team": "a"}}, "spec": spec})
    return Trial(name, (), partial(first_request_is_ours, name, kind, given, composition_spec))


TRIALS = [
    trial("modern", "App", "App", "retail", {"size": 1, "crossplane": {"compositionRef": {"name": "modern"}}}, {}),
    trial("legacy", "LegacyApp", "LegacyApp", "", {"size": 1, "compositionRef": {"name": "legacy"}}, SECRETS),
    trial(
        *("claimed", "LegacyApp", "LegacyAppClaim", "retail"),
        {"size": 1, "compositionRef": {"name": "claimed"}, "writeConnectionSecretToRef": {"name": "own"}},
        SECRETS,
    ),
]


@pytest.mark.parametrize("trial", TRIALS, ids=str)
def test_the_first_request_holds_the_composite_that_we_make(trials, trial):
    trials[trial].result()
