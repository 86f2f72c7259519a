"""NOM-INFO: what a plugin says it is."""

import contextlib
import re
from typing import Any

from wireproof_conformance.engine import MUST, SHOULD, Inconclusive, NotRun, expect
from wireproof_conformance.nomad.consequences import ABORT, SKIP, check, tolerated
from wireproof_conformance.nomad.plugin import Plugin
from wireproof_conformance.nomad.session import PluginSession
from wireproof_protos.nomad.methods import PLUGIN_INFO
from wireproof_protos.nomad.versions import parse_version
from wireproof_protos.pb.nomad_base import PluginInfoResponse

_VERSION = "a version such as 1.2.3, v1 or 1.0.0-rc1"
_NUMBER = r"(0|[1-9][0-9]*)"
_IDENTIFIER = rf"({_NUMBER}|[0-9]*[A-Za-z-][0-9A-Za-z-]*)"
_SEMVER = re.compile(rf"v?{_NUMBER}(\.{_NUMBER}){{2}}(-{_IDENTIFIER}(\.{_IDENTIFIER})*)?(\+[\w-]+(\.[\w-]+)*)?")


@check("NOM-INFO-001", MUST, "PluginInfo succeeds on an unconfigured process.", ABORT)
def test_info_succeeds(session: PluginSession) -> None:
    _ = session.description.info
    if not session.instances.launchable:
        session.run.remark = "At an address, whether the plugin was already configured is not known."


@check("NOM-INFO-002", MUST, "PluginInfo's `type` is DRIVER or DEVICE.", ABORT)
def test_type(session: PluginSession) -> None:
    _ = session.description.plugin_type


@check("NOM-INFO-003", MUST, "`plugin_version` is a version that Nomad can parse.", ABORT)
def test_version_parses(session: PluginSession) -> None:
    version = session.description.info.plugin_version
    expect(version, "plugin_version").to(parse_version(version), _VERSION)


@check(
    "NOM-INFO-004",
    SHOULD,
    "`plugin_version` is strict SemVer, apart from an optional `v`.",
    tolerated("The protocol asks for SemVer, which the agent does not enforce."),
    needs=("NOM-INFO-003",),
)
def test_version_is_semver(session: PluginSession) -> None:
    version = session.description.info.plugin_version
    expect(version, "plugin_version").to(_SEMVER.fullmatch(version), "MAJOR.MINOR.PATCH with no leading zeros")


@check("NOM-INFO-005", MUST, "`plugin_api_versions` is not empty.", ABORT)
def test_offers_an_api_version(session: PluginSession) -> None:
    offered = list(session.description.info.plugin_api_versions)
    expect(offered, "plugin_api_versions").to(offered, "at least one entry")


@check(
    "NOM-INFO-006",
    MUST,
    "Every entry of `plugin_api_versions` is a version that Nomad can parse.",
    ABORT,
    needs=("NOM-INFO-005",),
)
def test_api_versions_parse(session: PluginSession) -> None:
    for version in session.description.info.plugin_api_versions:
        expect(version, "An entry of plugin_api_versions").to(parse_version(version), _VERSION)


@check("NOM-INFO-007", MUST, "Some entry of `plugin_api_versions` compares equal to `v0.1.0`.", SKIP)
def test_has_a_common_api_version(session: PluginSession) -> None:
    session.run.remark = f"The agent would send {session.description.api_version}."


@check(
    "NOM-INFO-008",
    SHOULD,
    "PluginInfo's `name` is not empty.",
    tolerated("Logs and jobs have no name to call the plugin by."),
)
def test_has_a_name(session: PluginSession) -> None:
    expect(session.description.info.name, "name").to_differ_from("")


@check(
    "NOM-INFO-009",
    SHOULD,
    "PluginInfo is the same on every call and launch, and after SetConfig.",
    tolerated("The agent keeps the first answer, and may not recognise the plugin after a restart."),
    last=True,
)
def test_info_is_stable(session: PluginSession) -> None:
    first = _comparable(session.description.info)

    def compare(plugin: Plugin, when: str) -> None:
        if not (answer := plugin.call(PLUGIN_INFO)).ok:
            raise answer.failure(f"PluginInfo {when}")
        expect(_comparable(answer.message), f"PluginInfo {when}").to_be(first)

    plugin = session.instances.replace()
    for _ in range(3):
        compare(plugin, "on another launch" if session.instances.launchable else "on another call")
    session.run.remark = "PluginInfo was not compared after a SetConfig."
    with contextlib.suppress(Inconclusive, NotRun):
        request = session.configuring.accepted.request
        plugin = session.instances.current
        if plugin.accepted or plugin.set_config(request).ok:
            compare(plugin, "after SetConfig")
            session.run.remark = "" if session.instances.launchable else "Only one process was asked."


def _comparable(info: PluginInfoResponse) -> dict[str, Any]:
    return {
        "type": info.type,
        "name": info.name,
        "plugin_version": info.plugin_version,
        "plugin_api_versions": sorted(info.plugin_api_versions),
    }
