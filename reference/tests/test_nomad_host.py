"""The host and plugin cores together, in memory and on a clock of their own."""

from collections import deque

import msgpack
import pytest

from wireproof_protos.nomad.handshake import COOKIE, COOKIE_VARIABLE
from wireproof_protos.nomad.methods import SET_CONFIG, SHUTDOWN
from wireproof_protos.nomad.presets import PRESETS
from wireproof_reference.calls import Call, Failure
from wireproof_reference.core import Close, Received, Send, SetTimer, Started, TimerFired
from wireproof_reference.nomad.host.core import LAUNCHER, Exited, Fate, HostCore, Kill, Launch, Printed, Stop
from wireproof_reference.nomad.plugin.core import PROCESS, PluginCore
from wireproof_reference.nomad.plugin.defects import DEFECTS
from wireproof_reference.nomad.plugin.driver import DriverCore


class World:
    def __init__(self, make_plugin=PluginCore, config=None, line="1|2|unix|/s|grpc"):
        self.host = HostCore(PRESETS["two-socket"], config)
        self.make_plugin, self.line = make_plugin, line
        self.now, self.timers = 0.0, {}
        self.plugin = None
        self.environments, self.calls = [], []
        self.run(Started())

    @property
    def methods(self):
        return [[call.method.name for call in launch] for launch in self.calls]

    def run(self, event):
        events = deque([event])
        while events:
            for effect in self.host.handle(events.popleft(), self.now):
                events.extend(self.carry_out(effect))
            if not events and self.timers:
                key = min(self.timers, key=self.timers.get)
                self.now = self.timers.pop(key)
                events.append(TimerFired(key))

    def carry_out(self, effect):
        match effect:
            case SetTimer(key, None):
                self.timers.pop(key, None)
            case SetTimer(key, seconds):
                self.timers[key] = self.now + seconds
            case Send(_, Launch(environment)):
                assert self.plugin is None, "two processes at once"
                self.plugin = self.make_plugin()
                self.environments.append(environment)
                self.calls.append([])
                if self.line:
                    yield Received(LAUNCHER, Printed(self.line))
            case Send(_, Kill()):
                yield self.exit(-9)
            case Send(peer, message):
                self.calls[-1] += [message] * isinstance(message, Call)
                for answer in self.plugin.handle(Received("host", message), self.now):
                    yield self.exit(0) if answer == Close(PROCESS) else Received(peer, answer.message)

    def exit(self, status):
        self.plugin = None
        return Received(LAUNCHER, Exited(status))

    def stop(self):
        self.run(Received("operator", Stop()))
        assert self.host.finished
        assert self.plugin is None


def broken(name):
    return DEFECTS[name].variant.keywords["make_core"]


def test_three_launches_with_the_cookie_and_a_config_shaped_by_the_schema():
    world = World(config={"share": 0.1, "slot": [{"pci_bus_id": "0000:3b:00.0"}], "pool": {"a": {}}})
    [group] = world.host.fingerprint.device_group
    world.stop()

    assert world.host.fate is Fate.OK
    assert world.methods == [
        ["PluginInfo", "ConfigSchema", "Shutdown"],
        ["SetConfig", "SetConfig", "Shutdown"],
        ["SetConfig", "Fingerprint", "Shutdown"],
    ]
    assert {environment[COOKIE_VARIABLE] for environment in world.environments} == {COOKIE}
    validation, service = world.calls[1][0].body, world.calls[2][0].body
    assert not validation.HasField("nomad_config")
    assert list(service.nomad_config.driver.Topology.distances.values) == [10, 21, 21, 10]
    sent = msgpack.unpackb(service.msgpack_config)
    assert (sent["share"], sent["model"], sent["pool"]) == ("0.1", None, {"a": {"size": 1}})
    assert [(device.ID, device.hw_locality.pci_bus_id) for device in group.devices] == [
        ("node0-0", "0000:3b:00.0"),
        ("node1-0", ""),
    ]
    assert (group.attributes["share"].float_val, group.attributes["usable_mhz"].float_val) == (0.1, 64 * 2400)
    assert (world.now, world.host.kills) == (0, 0)


def test_the_version_is_sent_in_the_spelling_of_the_plugin():
    world = World(broken("api-version-in-two-spellings"))

    assert world.calls[1][0].body.plugin_api_version == "0.1.0"


def test_a_failed_shutdown_and_then_an_exit_is_a_clean_stop():
    class LikeGo(DriverCore):
        def shut_down(self, peer, call):
            return [Send(peer, Failure(call.id, "UNAVAILABLE")), Close(PROCESS)]

    world = World(LikeGo)
    world.stop()

    assert (world.host.fate, world.host.kills, world.now) == (Fate.OK, 0, 0)
    assert world.methods[2] == ["SetConfig", "Init", "Fingerprint", "Shutdown", "Shutdown"]


def test_a_plugin_that_outlives_shutdown_is_killed_after_two_seconds():
    world = World(broken("no-shutdown"))
    world.stop()

    assert (world.host.fate, world.host.kills, world.now) == (Fate.OK, 3, 6)


def test_a_plugin_that_crashes_in_service_gets_the_same_config_and_no_new_inspection():
    world = World()

    world.run(world.exit(2))

    assert world.host.fate is Fate.OK
    assert world.methods[3:] == [["SetConfig", "Fingerprint"]]
    assert world.calls[3][0].body == world.calls[2][0].body


def test_without_a_schema_there_is_no_validation_launch():
    world = World(broken("unpacks-no-config"))

    assert world.methods[1:] == [["SetConfig", "Shutdown"]]
    assert (world.calls[1][0].body.msgpack_config, world.host.fate) == (b"", Fate.DEAD)
    assert World(broken("unpacks-no-config"), {}).host.fate is Fate.ABORT


@pytest.mark.parametrize(
    ("world", "fate"),
    [
        (lambda: World(line="hello"), Fate.ABORT),
        (lambda: World(line=""), Fate.ABORT),
        (lambda: World(config={"devices_per_node": -1}), Fate.ABORT),
        (lambda: World(config={"typo": 1}), Fate.ABORT),
        (lambda: World(config={"share": "${1 / 3}"}), Fate.UNDECIDED),
        (lambda: World(broken("default-without-value")), Fate.CRASH),
        (lambda: World(broken("shutdown-hangs")), Fate.HANG),
        (lambda: World(broken("api-version-of-nomad")), Fate.SKIP),
        (lambda: World(broken("fingerprint-ends")), Fate.DEAD),
    ],
)
def test_every_fate_leaves_no_process(world, fate):
    world = world()
    world.stop()

    assert world.host.fate is fate
    assert world.host.reason


def test_the_plugin_keeps_its_settings_after_a_refusal_and_publishes_a_change():
    world = World()
    plugin, request = world.plugin, world.calls[2][0].body

    def configure(**changes):
        config = msgpack.packb(msgpack.unpackb(request.msgpack_config) | changes)
        call = Call(99, SET_CONFIG, SET_CONFIG.request(msgpack_config=config))
        return [effect.message for effect in plugin.handle(Received("host", call), 0)]

    assert configure(vendor="") == [Failure(99, "INVALID_ARGUMENT", "vendor and model.name may not be empty")]
    assert (plugin.settings.vendor, plugin.topology) == ("wireproof", PRESETS["two-socket"])
    assert configure(vendor="acme")[1].body.device_group[0].vendor == "acme"
    assert plugin.handle(Received("host", Call(100, SHUTDOWN, None)), 0)[-1] == Close(PROCESS)
