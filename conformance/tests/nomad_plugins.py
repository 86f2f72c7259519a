"""Plugins for tests, run as `python nomad_plugins.py NAME`. The interop tests give them to the real agent too."""

import argparse
import asyncio
import contextlib
import os
import subprocess
import sys
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

from wireproof_protos.address import LOOPBACK, Address
from wireproof_protos.nomad.handshake import SocketAddress
from wireproof_protos.nomad.specs import attr, default, literal, object_
from wireproof_protos.pb.nomad_driver import FingerprintResponse
from wireproof_protos.pb.nomad_hclspec import Spec
from wireproof_reference.nomad.plugin.core import PluginCore
from wireproof_reference.nomad.plugin.defects.task_recovery import RecoveryStarts
from wireproof_reference.nomad.plugin.driver import DriverCore
from wireproof_reference.nomad.plugin.server import PluginServer
from wireproof_reference.nomad.plugin.settings import Refusal
from wireproof_reference.nomad.plugin.system import Command
from wireproof_reference.nomad.plugin.transcript import PluginTranscript

DEFAULTS = {"vendor": "wireproof", "devices_per_node": 1, "enabled": True}


class OddLine(PluginServer):
    """TCP, blanks and a carriage return, a short sixth field, a seventh, and chatter afterwards."""

    def place(self):
        return contextlib.nullcontext(Address(LOOPBACK, 0))

    def line(self, address):
        return f"  01|2|tcp|{address}|grpc|no certificate|true \r\n" + "chatter\n" * 50_000


class AbstractSocket(PluginServer):
    """Its socket has no file, and the end of its output ends its line."""

    def place(self):
        return contextlib.nullcontext(SocketAddress(path=f"\0wireproof-{os.getpid()}"))

    async def shake_hands(self, transport, address):
        await self.listen(transport, address)
        print(f"1|2|unix|@{address.path[1:]}|grpc", end="", flush=True)
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)


class FixedSocket(PluginServer):
    """Two copies at once would take each other's socket, but the agent runs one at a time."""

    def place(self):
        return contextlib.nullcontext(Address(path=f"{tempfile.gettempdir()}/the one socket"))


class Daemonising(PluginServer):
    """Starts one child in its group and one outside, notes their ids and its socket, and never exits."""

    async def shake_hands(self, transport, address):
        children = [subprocess.Popen(["sleep", "300"], start_new_session=apart) for apart in (False, True)]
        with Path(os.environ["NOTES"]).open("a") as notes:
            print(os.getpid(), *(child.pid for child in children), address.path, file=notes)
        await super().shake_hands(transport, address)

    def place(self):
        return contextlib.nullcontext(Address(path=f"{os.environ['NOTES']}.{os.getpid()}"))

    async def listen(self, transport, address):
        transport.host.stop = lambda: None
        return await super().listen(transport, address)


class Schemaless(PluginCore):
    """No schema, no name, and versions in odd spellings."""

    def info(self):
        info = super().info()
        info.name, info.plugin_version, info.plugin_api_versions[:] = "", "01.2.3.4-rc1+b", ["9.0.0", "0.1"]
        return info

    def schema(self):
        return None

    def unpack(self, config):
        return DEFAULTS


class RefusesChanges(PluginCore):
    """Takes the same request again and no other, which is all that the agent asks."""

    first = None

    def configure(self, request):
        if self.first not in (None, request):
            raise Refusal("the config cannot change")
        super().configure(request)
        self.first = request


class IgnoresChanges(PluginCore):
    """Passes over any request after the first. Unknown to it, it cannot take a number as a string."""

    def configure(self, request):
        if self.settings is None:
            if isinstance(self.unpack(request.msgpack_config).get("share"), str):
                raise Refusal("share must be a float")
            super().configure(request)


class NeedsAToken(PluginCore):
    def schema(self):
        return object_(token=attr("string", required=True), note=attr("string"))

    def unpack(self, config):
        if super().unpack(config)["token"] != "open sesame":
            raise Refusal("the token is wrong")
        return DEFAULTS


class ExitsWithoutAToken(NeedsAToken):
    def unpack(self, config):
        try:
            return super().unpack(config)
        except Refusal:
            os._exit(1)


class ChecksItsTokenLate(NeedsAToken):
    """Looks at its values only on the service launch."""

    def configure(self, request):
        if request.HasField("nomad_config"):
            super().configure(request)


class ComputedDefault(PluginCore):
    def schema(self):
        return object_(sizes=default(attr("list(number)", "sizes"), literal("[for n in [1, 2] : n * 2]")))

    def unpack(self, config):
        return DEFAULTS


class SchemaFromFile(ComputedDefault):
    def schema(self):
        return Spec.FromString(Path(ARGUMENTS.schema).read_bytes())


class TaskSchemaFromFile(DriverCore):
    def task_schema(self):
        return Spec.FromString(Path(ARGUMENTS.schema).read_bytes())

    def command_of(self, config):
        Path("task").write_bytes(config.SerializeToString())
        raise Refusal("it only records")


class Silent(PluginCore):
    def publish(self, peer, call_id, method):
        return []


class NeedsAnImage(DriverCore):
    """Takes a script, and no command. Its handles have the version 0."""

    handle_version = 0

    def task_schema(self):
        required = {name: attr("string", required=True) for name in ("image", "run")}
        return object_(**required, password=attr("string"), ports=attr("list(string)"))

    def command_of(self, config):
        block = self.unpack(config.msgpack_driver_config)
        if (block["image"], block["ports"], self.settings.vendor) != (config.name, None, "acme"):
            raise Refusal("there is no such image, port or vendor")
        return Command(["/bin/sh", "-c", block["run"]], dict(config.env), "/")


class HasNoDaemon(DriverCore):
    def fingerprint(self):
        return FingerprintResponse(health_description="no daemon")


class NeedsRoot(DriverCore):
    def command_of(self, config):
        raise Refusal("it takes root")


class RunsModules(DriverCore):
    """Its command is a module for a runtime, which finds out only when it runs."""

    def command_of(self, config):
        command = super().command_of(config)
        return replace(command, argv=["/bin/sh", "-c", 'echo "$0 is no module"; exit 1', command.argv[0]])


class RestartsSlowly(RecoveryStarts):
    """Answers RecoverTask before the task that it starts again is up, as a container driver may."""

    def restored(self, config, state):
        command = super().restored(config, state)
        return replace(command, argv=["/bin/sh", "-c", 'sleep 2.5; exec "$@"', "sh", *command.argv])


def serving(core):
    return partial(PluginServer, make_core=core)


PLUGINS = {
    "odd-line": OddLine,
    "abstract-socket": AbstractSocket,
    "fixed-socket": FixedSocket,
    "daemonising": Daemonising,
    "schemaless": serving(Schemaless),
    "refuses-changes": serving(RefusesChanges),
    "ignores-changes": serving(IgnoresChanges),
    "needs-a-token": serving(NeedsAToken),
    "exits-without-a-token": serving(ExitsWithoutAToken),
    "checks-its-token-late": serving(ChecksItsTokenLate),
    "computed-default": serving(ComputedDefault),
    "schema-from-file": serving(SchemaFromFile),
    "task-schema-from-file": serving(TaskSchemaFromFile),
    "silent": serving(Silent),
    "driver": serving(DriverCore),
    "needs-an-image": serving(NeedsAnImage),
    "has-no-daemon": serving(HasNoDaemon),
    "needs-root": serving(NeedsRoot),
    "runs-modules": serving(RunsModules),
    "restarts-slowly": serving(RestartsSlowly),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("name", choices=PLUGINS)
    parser.add_argument("--schema")
    parser.add_argument("--transcript", type=PluginTranscript)
    ARGUMENTS = parser.parse_args()
    sys.exit(asyncio.run(PLUGINS[ARGUMENTS.name](transcript=ARGUMENTS.transcript).serve()))
