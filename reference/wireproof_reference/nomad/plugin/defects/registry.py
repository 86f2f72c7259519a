"""The places where a plugin can go wrong: its server, its line, its core, and what it says of itself."""

from collections.abc import Callable
from functools import partial

from wireproof_protos.address import Address
from wireproof_protos.nomad.handshake import Handshake
from wireproof_protos.pb.nomad_base import PluginInfoResponse, SetConfigRequest
from wireproof_protos.pb.nomad_device import DeviceGroup, FingerprintResponse
from wireproof_protos.pb.nomad_hclspec import Spec
from wireproof_reference.defects import Defects
from wireproof_reference.nomad.plugin.core import PluginCore
from wireproof_reference.nomad.plugin.driver import DriverCore
from wireproof_reference.nomad.plugin.execs import Execs
from wireproof_reference.nomad.plugin.processes import Processes
from wireproof_reference.nomad.plugin.server import PluginServer
from wireproof_reference.nomad.plugin.settings import SCHEMA, Refusal
from wireproof_reference.nomad.plugin.usage import Usage

Build = Callable[..., PluginServer]

DEFECTS: Defects[Build] = Defects("nomad")


def _with_server(server: type[PluginServer]) -> Build:
    return server


def _with_line(write: Callable[[Handshake], object]) -> Build:
    class Misprinting(PluginServer):
        def line(self, address: Address) -> str:
            return f"{write(Handshake.announcing(address))}\n"

    return Misprinting


def _with_core(core: type[PluginCore]) -> Build:
    return partial(PluginServer, make_core=core)


def _with_processes(processes: type[Processes]) -> Build:
    return partial(PluginServer, make_core=DriverCore, make_processes=processes)


def _with_usage(usage: type[Usage]) -> Build:
    class Measuring(DriverCore):
        usage_class = usage

    return _with_core(Measuring)


def _with_execs(execs: type[Execs]) -> Build:
    class Executing(DriverCore):
        execs_class = execs

    return _with_core(Executing)


def _with_info(rewrite: Callable[[PluginInfoResponse], None]) -> Build:
    class Misinforming(PluginCore):
        def info(self) -> PluginInfoResponse:
            info = super().info()
            rewrite(info)
            return info

    return _with_core(Misinforming)


def _with_item(item: Callable[[], Spec]) -> Build:
    """The schema gains one item, whose key is the function's name."""

    class Extended(PluginCore):
        def schema(self) -> Spec:
            schema = Spec()
            schema.CopyFrom(SCHEMA)
            schema.object.attributes[item.__name__].CopyFrom(item())
            return schema

    return _with_core(Extended)


def _with_objection(objection: Callable[[SetConfigRequest], str | None]) -> Build:
    class Objecting(PluginCore):
        def configure(self, request: SetConfigRequest) -> None:
            if reason := objection(request):
                raise Refusal(reason)
            super().configure(request)

    return _with_core(Objecting)


def _with_group(rewrite: Callable[[DeviceGroup], None]) -> Build:
    class Misreporting(PluginCore):
        def fingerprint(self) -> FingerprintResponse:
            response = super().fingerprint()
            assert isinstance(response, FingerprintResponse)
            for group in response.device_group:
                rewrite(group)
            return response

    return _with_core(Misreporting)


server_defect = DEFECTS.marker(_with_server)
line_defect = DEFECTS.marker(_with_line)
core_defect = DEFECTS.marker(_with_core)
processes_defect = DEFECTS.marker(_with_processes)
usage_defect = DEFECTS.marker(_with_usage)
execs_defect = DEFECTS.marker(_with_execs)
info_defect = DEFECTS.marker(_with_info)
item_defect = DEFECTS.marker(_with_item)
group_defect = DEFECTS.marker(_with_group)
objection_defect = DEFECTS.marker(_with_objection)
