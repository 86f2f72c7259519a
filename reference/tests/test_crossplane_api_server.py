"""The model of the API server, on the objects that an interop test also puts to the real one."""

import pytest

from reference.tests.api_server_cases import ACCEPTED, CASES, CRD, ERROR, INVALID, UPDATES, fields, ruled
from wireproof_reference.crossplane.apiserver.kinds import usual_scope
from wireproof_reference.crossplane.apiserver.rules import Rules
from wireproof_reference.crossplane.apiserver.schemas import well_formed
from wireproof_reference.crossplane.apiserver.server import ApiServer


def answer_to(body, old=None):
    refusals = ApiServer(lambda group, kind: CRD if kind == "Probe" else None, {}).refusals(body, old)
    return ERROR if any(each.ends_the_reconcile for each in refusals) else INVALID if refusals else ACCEPTED


@pytest.mark.parametrize(("body", "answer"), CASES, ids=[body["metadata"]["name"] for body, _ in CASES])
def test_a_new_object(body, answer):
    assert answer_to(body) == answer


@pytest.mark.parametrize(("old", "new", "answer"), UPDATES)
def test_an_update(old, new, answer):
    assert answer_to(new, old) == answer


def test_a_malformed_schema_is_named_and_an_empty_keyword_is_absent():
    assert well_formed(fields(a={"required": None})) == fields(a={})
    with pytest.raises(ValueError, match=r"a\.required has to be a list"):
        well_formed(fields(a={"required": True}))


@pytest.mark.parametrize("rule", ["isURL(self.a)", "self.?a.orValue('') == ''"])
def test_a_rule_that_cannot_be_evaluated_is_named_and_refuses_nothing(rule):
    rules = Rules()

    assert list(rules.broken({"a": "b"}, None, ruled(fields(), rule))) == []
    assert list(rules.undecided) == [rule]


@pytest.mark.parametrize(
    ("group", "kind", "namespaced"),
    [
        ("s3.aws.upbound.io", "Bucket", False),
        ("s3.aws.m.upbound.io", "Bucket", True),
        ("helm.m.crossplane.io", "ClusterProviderConfig", False),
        ("rbac.authorization.k8s.io", "Role", True),
        ("aws.platform.upbound.io", "Network", None),
    ],
)
def test_the_scope_of_a_kind_with_no_crd(group, kind, namespaced):
    assert usual_scope(group, kind) is namespaced
