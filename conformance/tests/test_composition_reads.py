"""The statuses that templates read are found in their usual spellings."""

import pytest

from wireproof_conformance.composition.life.made_up import MadeUp
from wireproof_conformance.composition.life.reads import Read, Reads
from wireproof_reference.crossplane.caller.pipeline import Step

HOST = ("atProvider", "host")


def reads(source):
    return Reads([Step("one", "fn", {"inline": {"template": source}})])


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("{{ .observed.resources.db.resource.status.atProvider.host }}", Read("db", HOST)),
        ('{{ dig "resources" "db" "resource" "status" "atProvider" "host" "none" .observed }}', Read("db", HOST)),
        ('{{ dig "resources" "db" "resource" "status" "atProvider" "host" false .observed }}', Read("db", HOST)),
        ('{{ (index $.observed.resources "my-db").resource.status.atProvider.host -}}', Read("my-db", HOST)),
        ('{{ index .observed.resources $name "resource" "status" "atProvider" "host" }}', Read(None, HOST)),
        ('{{ $db := getComposedResource . "db" }}{{ $at := $db.status.atProvider }}{{ $at.host }}', Read("db", HOST)),
        ("{{ with $db.status.atProvider }}a: {{ .host }}{{ end }}", Read(None, HOST)),
        ('{{ if eq $db.status.atProvider.host "up" }}', Read(None, HOST, "up")),
        ("{{ range $i, $h := $db.status.atProvider.host }}", Read(None, (*HOST, 0))),
        ("{{ (index $db.status.peers 0).ip }}", Read(None, ("peers", 0, "ip"))),
        ('req.observed.resources["db"].resource["status"]["atProvider"]["host"].lower()', Read("db", HOST)),
        ('if db.get("status", {}).get("atProvider", {}).get("host") == "up":', Read(None, HOST, "up")),
        ('_host = ocds?["db"]?.Resource?.status?.atProvider?.host or "none"', Read("db", HOST)),
    ],
)
def test_a_read_is_found(source, expected):
    found = reads(source).status

    assert expected in found
    assert all(read.keys == expected.keys[: len(read.keys)] for read in found)


def test_the_status_of_the_xr_is_none_of_a_providers():
    source = '{{ $xr := .observed.composite.resource }}{{ $xr.status.a }}{{ dig "status" "b" "" $xr }}'

    assert [read for read in reads(source).status if read.keys == ("a",)] == []


def test_only_keys_that_are_spelt_out_are_named():
    source = """
        gotemplating.fn.crossplane.io/composition-resource-name: bucket
        gotemplating.fn.crossplane.io/composition-resource-name: user-{{ $i }}
        {{ setResourceNameAnnotation "queue" }}
        {{ setResourceNameAnnotation (printf "db-%d" $i) }}
    """

    assert reads(source).named == ["bucket", "queue"]


def test_nothing_is_made_up_that_the_crd_rules_out():
    schema = {"type": "object", "properties": {"port": {"type": "integer"}}}

    status = MadeUp().with_reads("db", {}, [Read(None, ("port",)), Read(None, ("prot",))], schema)

    assert status == {"port": 4242}
