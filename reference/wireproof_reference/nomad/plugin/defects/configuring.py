"""Mistakes in SetConfig."""

import contextlib
from collections.abc import Sequence
from typing import Any

import msgpack

from wireproof_protos.nomad.methods import PLUGIN_INFO
from wireproof_protos.nomad.topology import Topology
from wireproof_protos.nomad.versions import API_VERSION
from wireproof_protos.pb.nomad_base import NomadDriverConfig, PluginInfoResponse
from wireproof_protos.pb.nomad_base import SetConfigRequest as Request
from wireproof_reference.calls import Call
from wireproof_reference.core import Effect, Peer
from wireproof_reference.nomad.plugin.core import PluginCore
from wireproof_reference.nomad.plugin.defects.registry import core_defect, objection_defect
from wireproof_reference.nomad.plugin.settings import Refusal
from wireproof_reference.panics import panic

_DEFAULTS = {"vendor": "wireproof", "devices_per_node": 1, "enabled": True}


@core_defect("set-up-in-plugin-info", "NOM-CFG-001")
class _SetUpInInfo(PluginCore):
    """Sets itself up in PluginInfo, in the belief that the host always calls that first."""

    ready = False

    def serve(self, peer: Peer, call: Call) -> Sequence[Effect]:
        self.ready |= call.method == PLUGIN_INFO
        return super().serve(peer, call)

    def configure(self, request: Request) -> None:
        if not self.ready:
            raise Refusal("the device library is not loaded")
        super().configure(request)


@objection_defect("needs-nomad-config", "NOM-CFG-002")
def _needs_nomad_config(request: Request) -> str | None:
    """Insists on nomad_config, which the validation launch lacks."""
    return None if request.HasField("nomad_config") else "nomad_config is missing"


@core_defect("configures-once", "NOM-CFG-003")
class _ConfiguresOnce(PluginCore):
    """Refuses a second SetConfig."""

    def configure(self, request: Request) -> None:
        if self.settings:
            raise Refusal("already configured")
        super().configure(request)


@objection_defect("refuses-driver-config", "NOM-CFG-004")
def _not_a_driver(request: Request) -> str | None:
    """Takes nomad_config.driver for a sign that it was loaded as the wrong type."""
    return "this is not a task driver" if request.nomad_config.HasField("driver") else None


@core_defect("unpacks-no-config", "NOM-CFG-005")
class _UnpacksNothing(PluginCore):
    """Has no schema, and still unpacks the zero bytes that it is sent."""

    def schema(self) -> None:
        return None

    def unpack(self, config: bytes) -> Any:
        super().unpack(config)
        return _DEFAULTS


@core_defect("nil-is-not-absent", "NOM-CFG-006")
class _NilIsNotAbsent(PluginCore):
    """Expects an unset item to be left out, and finds nil there."""

    def unpack(self, config: bytes) -> Any:
        unpacked = super().unpack(config)
        if isinstance(unpacked, dict) and not isinstance(unpacked.get("unhealthy", []), list):
            raise Refusal("unhealthy must be an array")
        return unpacked


@core_defect("numbers-are-never-strings", "NOM-CFG-006")
class _NoNumberStrings(PluginCore):
    """Decodes a number into a float, which fails when 0.1 comes as a string."""

    def unpack(self, config: bytes) -> Any:
        unpacked = super().unpack(config)
        if isinstance(unpacked, dict) and isinstance(unpacked.get("share"), str):
            raise Refusal("share must be a float")
        return unpacked


@core_defect("api-version-in-two-spellings", "NOM-CFG-007")
class _TwoSpellings(PluginCore):
    """Offers 0.1.0, and compares what comes back with v0.1.0."""

    def info(self) -> PluginInfoResponse:
        info = super().info()
        info.plugin_api_versions[:] = [API_VERSION.removeprefix("v")]
        return info

    def configure(self, request: Request) -> None:
        if request.plugin_api_version != API_VERSION:
            raise Refusal(f"unsupported API version {request.plugin_api_version}")
        super().configure(request)


@core_defect("swallows-decode-errors", "NOM-CFG-008")
class _SwallowsErrors(PluginCore):
    """Carries on with its defaults when the config does not unpack."""

    def unpack(self, config: bytes) -> Any:
        with contextlib.suppress(Refusal):
            return super().unpack(config)
        return _DEFAULTS


@core_defect("coerces-anything", "NOM-CFG-009")
class _Coerces(PluginCore):
    """Turns whatever it gets for a bool into one."""

    def unpack(self, config: bytes) -> Any:
        unpacked = super().unpack(config)
        return unpacked | {"enabled": bool(unpacked.get("enabled"))} if isinstance(unpacked, dict) else unpacked


@core_defect("keeps-bad-bytes", "NOM-CFG-010")
class _KeepsBadBytes(PluginCore):
    """Feeds every config to one streaming decoder, where bad bytes stay."""

    def __init__(self) -> None:
        super().__init__()
        self._decoder = msgpack.Unpacker()

    def unpack(self, config: bytes) -> Any:
        self._decoder.feed(config)
        super().unpack(config)
        try:
            return self._decoder.unpack()
        except (ValueError, msgpack.UnpackException):
            raise Refusal("the config is not valid MessagePack") from None


@objection_defect("needs-distances", "NOM-TOPO-001")
def _needs_distances(request: Request) -> str | None:
    """Expects a row of distances for every node."""
    topology = request.nomad_config.driver.Topology
    return "a node has no distances" if topology.distances.dimension < len(topology.node_ids) else None


@objection_defect("indexes-by-node-id", "NOM-TOPO-002")
def _indexes_by_id(request: Request) -> str | None:
    """Uses node ids as positions in its own table of nodes."""
    topology = request.nomad_config.driver.Topology
    beyond = [node for node in topology.node_ids if node >= len(topology.node_ids)]
    return f"index {beyond[0]} is out of range" if beyond else None


@objection_defect("needs-distinct-cores", "NOM-TOPO-003")
def _distinct_cores(request: Request) -> str | None:
    """Refuses a core id that comes twice."""
    ids = [core.core_id for core in request.nomad_config.driver.Topology.cores]
    return "a core is listed twice" if len(set(ids)) < len(ids) else None


@objection_defect("needs-a-topology", "NOM-TOPO-004")
def _needs_topology(request: Request) -> str | None:
    """Insists on the topology, which hosts before 1.7 lack."""
    lacking = request.HasField("nomad_config") and not request.nomad_config.driver.HasField("Topology")
    return "the topology is missing" if lacking else None


@core_defect("crashes-on-short-slit", "NOM-TOPO-005")
class _ShortSlit(PluginCore):
    """Indexes the distances with no check of their length, and dies as a Go program does."""

    def read_topology(self, driver: NomadDriverConfig) -> Topology | None:
        distances = driver.Topology.distances
        if len(distances.values) < distances.dimension**2:
            panic("index out of range")
        return super().read_topology(driver)
