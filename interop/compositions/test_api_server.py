"""kube-apiserver answers the objects of the model's own tests as those expect."""

import contextlib

import pytest

from interop.control_plane.kubernetes import named, until
from interop.control_plane.plane import ControlPlane
from reference.tests.api_server_cases import ACCEPTED, CASES, CRD, ERROR, INVALID, UPDATES, probe
from reference.tests.api_server_cases import named as with_name

pytestmark = pytest.mark.xdist_group("api-server")


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with contextlib.ExitStack() as stack:
        plane = ControlPlane(tmp_path_factory.mktemp("api-server"), stack)
        plane.start_kubernetes()
        plane.define([CRD])
        until(lambda: plane.api.get(named("v1", "Namespace", "default")) and plane.api.serves(probe()))
        yield plane.api


def answer_to(api, body):
    return {200: ACCEPTED, 201: ACCEPTED, 422: INVALID}.get(api.apply(body), ERROR)


def test_new_objects(api):
    assert [(body, answer_to(api, body)) for body, _ in CASES] == CASES


def test_updates(api):
    for old, new, answer in UPDATES:
        assert (answer_to(api, old), answer_to(api, new)) == (ACCEPTED, answer)


def test_the_fields_of_a_bare_object_are_dropped(api):
    body = with_name(probe(bare={"a": 1}), "bare")

    assert (answer_to(api, body), api.get(body)["spec"]["bare"]) == (ACCEPTED, {})


def test_an_external_name_that_is_no_longer_applied_is_removed(api):
    body = with_name(probe({"annotations": {"crossplane.io/external-name": "sg-1"}}), "imported")
    api.apply(body)
    api.patch(body, {"metadata": {"annotations": {"crossplane.io/external-name": "sg-1", "by": "its provider"}}})

    api.apply(with_name(probe(), "imported"))

    assert api.get(body)["metadata"]["annotations"] == {"by": "its provider"}
