"""Mistakes in PluginInfo and in schemas."""

import os
from collections.abc import Sequence

from wireproof_protos.nomad import specs
from wireproof_protos.nomad.methods import CONFIG_SCHEMA, PLUGIN_INFO
from wireproof_protos.nomad.specs import attr, default, literal, object_
from wireproof_protos.pb.nomad_base import PluginInfoResponse as Info
from wireproof_protos.pb.nomad_hclspec import Spec
from wireproof_reference.calls import Call, Failure
from wireproof_reference.core import Effect, Peer, Send
from wireproof_reference.nomad.plugin.core import PluginCore
from wireproof_reference.nomad.plugin.defects.registry import core_defect, info_defect, item_defect
from wireproof_reference.nomad.plugin.driver import DriverCore
from wireproof_reference.nomad.plugin.settings import SCHEMA


@core_defect("info-needs-config", "NOM-INFO-001")
class _InfoNeedsConfig(PluginCore):
    """Takes its name from its settings, which it does not have yet."""

    def serve(self, peer: Peer, call: Call) -> Sequence[Effect]:
        if call.method == PLUGIN_INFO and self.settings is None:
            return [Send(peer, Failure(call.id, "FAILED_PRECONDITION", "not configured"))]
        return super().serve(peer, call)


@info_defect("no-plugin-type", "NOM-INFO-002")
def _no_type(info: Info) -> None:
    """Leaves the type unset."""
    info.ClearField("type")


@info_defect("version-dev", "NOM-INFO-003")
def _version_dev(info: Info) -> None:
    """Ships with the placeholder that the release build should have replaced."""
    info.plugin_version = "dev"


@info_defect("two-part-version", "NOM-INFO-004")
def _two_parts(info: Info) -> None:
    """Has a version with no patch number."""
    info.plugin_version = "1.4"


@info_defect("no-api-versions", "NOM-INFO-005")
def _no_api_versions(info: Info) -> None:
    """Lists no API version."""
    del info.plugin_api_versions[:]


@info_defect("api-version-latest", "NOM-INFO-006")
def _latest(info: Info) -> None:
    """Offers "latest" beside the real API version."""
    info.plugin_api_versions.append("latest")


@info_defect("api-version-of-nomad", "NOM-INFO-007")
def _release_as_api(info: Info) -> None:
    """Gives the Nomad release that it was built for as its API version."""
    info.plugin_api_versions[:] = ["1.11.3"]


@info_defect("no-name", "NOM-INFO-008")
def _no_name(info: Info) -> None:
    """Counts on the host to name it after its file."""
    info.name = ""


@info_defect("name-with-process-id", "NOM-INFO-009")
def _name_with_pid(info: Info) -> None:
    """Makes its name unique with its process id."""
    info.name += f"-{os.getpid()}"


@core_defect("no-config-schema", "NOM-SCH-001")
class _NoConfigSchema(PluginCore):
    """Leaves ConfigSchema unimplemented."""

    methods = tuple(method for method in PluginCore.methods if method != CONFIG_SCHEMA)


@item_defect("empty-spec", "NOM-SCH-003")
def reserved() -> Spec:
    """Builds a node and forgets to set its member."""
    return Spec()


@item_defect("type-int", "NOM-SCH-004")
def retries() -> Spec:
    """Writes int, where HCL has only number."""
    return attr("int")


@item_defect("nameless-primary", "NOM-SCH-005")
def log_level() -> Spec:
    """Expects the key to name an attribute that is wrapped in a default."""
    return default(attr("string"), literal('"info"'))


@item_defect("nameless-block", "NOM-SCH-006")
def cleanup() -> Spec:
    """Expects the key to name a block that is wrapped in a default."""
    return default(specs.block(object_(enabled=attr("bool"))), literal("{enabled = true}"))


@item_defect("block-without-nested", "NOM-SCH-007")
def debug() -> Spec:
    """Declares a block with no content by leaving out nested."""
    return specs.block(None)


@item_defect("block-map-without-labels", "NOM-SCH-008")
def profile() -> Spec:
    """Declares a block_map and no label."""
    return specs.block_map(object_(watts=attr("number")))


@item_defect("default-without-value", "NOM-SCH-009")
def firmware() -> Spec:
    """Says "no default" by leaving that child out."""
    return default(attr("string", "firmware"), None)


@item_defect("unquoted-literal", "NOM-SCH-010")
def period() -> Spec:
    """Writes the default 5m without the quotes that make it a string."""
    return default(attr("string", "period"), literal("5m"))


@item_defect("any-in-block-map", "NOM-SCH-011")
def option() -> Spec:
    """Takes values of any type in labelled blocks."""
    return specs.block_map(object_(value=attr("any")), "name")


@item_defect("swapped-item-bounds", "NOM-SCH-012")
def link() -> Spec:
    """Swaps min_items and max_items."""
    return specs.block_list(object_(peer=attr("string")), min_items=4, max_items=1)


@item_defect("block-attrs-of-any", "NOM-SCH-013")
def tuning() -> Spec:
    """Takes free-form arguments of any type."""
    return specs.block_attrs("any")


@item_defect("map-attribute", "NOM-SCH-014")
def labels() -> Spec:
    """Declares map(string), which no agent file can set."""
    return attr("map(string)")


@item_defect("default-of-another-type", "NOM-SCH-015")
def verbose() -> Spec:
    """Quotes the default of a bool."""
    return default(attr("bool", "verbose"), literal('"false"'))


@core_defect("array-at-the-root", "NOM-SCH-016")
class _ArrayRoot(PluginCore):
    """Wraps its whole schema in an array."""

    def schema(self) -> Spec:
        return specs.array(SCHEMA)

    def unpack(self, config: bytes) -> object:
        unpacked = super().unpack(config)
        return unpacked[0] if isinstance(unpacked, list) and unpacked else None


@item_defect("default-with-process-id", "NOM-SCH-017")
def scratch_name() -> Spec:
    """Works its process id into a default."""
    return default(attr("string", "scratch_name"), literal(f'"accelerator-{os.getpid()}"'))


@core_defect("task-schema-type-int", "NOM-SCH-004")
class _TaskSchemaInt(DriverCore):
    """A driver whose task schema has the type int."""

    def task_schema(self) -> Spec:
        return object_(command=attr("string"), nice=attr("int"))


@core_defect("no-task-schema", "NOM-DRV-003")
class _NoTaskSchema(DriverCore):
    """A driver that leaves the spec out for tasks, as one may for the plugin's own config."""

    def task_schema(self) -> None:
        return None
