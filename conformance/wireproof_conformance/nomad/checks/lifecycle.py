"""NOM-LIFE: launches, signals, connections and Shutdown."""

import contextlib
import os
import signal
from pathlib import Path

from wireproof_conformance.engine import MAY, MUST, SHOULD, Failed, Impact, Inconclusive, NotRun, Unsupported, expect
from wireproof_conformance.engine.process import Process
from wireproof_conformance.nomad.consequences import ABORT, HANG, check, tolerated
from wireproof_conformance.nomad.plugin import Answer, Plugin
from wireproof_conformance.nomad.session import PluginSession
from wireproof_protos.nomad import methods
from wireproof_protos.nomad.handshake import EXIT_SECONDS
from wireproof_protos.pb import nomad_base as pb
from wireproof_protos.pb.grpc_health import HealthCheckRequest, HealthCheckResponse

_REACTION_SECONDS = 1.0
"""How long a plugin is given to die of something that it should survive."""


def _expect_answer(plugin: Plugin, when: str) -> None:
    if not (answer := plugin.call(methods.PLUGIN_INFO)).ok:
        raise answer.failure(f"PluginInfo {when}")


def _process(plugin: Plugin) -> Process:
    assert plugin.process is not None
    return plugin.process


@check(
    "NOM-LIFE-001",
    MUST,
    "The plugin can be launched repeatedly, and each process works on its own.",
    ABORT,
    launches=True,
)
def test_relaunches(session: PluginSession) -> None:
    _ = session.description.info, session.instances.current
    for _launch in range(2):
        session.instances.launcher.retire(tidy=False)
        with session.instances.completing():
            _expect_answer(session.instances.replace(), "on a later launch")


@check("NOM-LIFE-002", MUST, "The plugin keeps serving when stdin is at end-of-file.", ABORT, launches=True)
def test_needs_no_stdin(session: PluginSession) -> None:
    _ = session.description.info
    launch = session.instances.launcher.launch(open_stdin=False)
    if launch.plugin is None:
        received = next(iter(launch.failures.values())).received
    else:
        launch.process.wait(_REACTION_SECONDS)
        if (answer := launch.plugin.call(methods.PLUGIN_INFO)).ok:
            return
        received = answer.text
    exchange = session.run.transcript.exchange()
    # A plugin that cannot be launched again at all breaks another requirement.
    session.instances.replace()
    raise Failed(
        "A launch with stdin at end-of-file, as under systemd",
        expected="a plugin that serves, as it does with stdin open",
        received=received,
        exchange=exchange,
    )


@check("NOM-LIFE-003", MUST, "Every BasePlugin call completes.", HANG, impact=Impact.STATEFUL)
def test_calls_complete(session: PluginSession) -> None:
    _ = session.description.info, session.description.schema_response
    try:
        _ = session.configuring.service_request
    except (Inconclusive, NotRun) as outcome:
        if not session.configuring.answered or (isinstance(outcome, NotRun) and outcome.blocked_by):
            raise


# A plugin in use has these streams open to its agent. A second pair takes its output, and may hold a worker for good.
@check(
    "NOM-LIFE-010",
    MUST,
    "The plugin answers BasePlugin calls while the host has go-plugin's stdio and broker streams open.",
    HANG,
    impact=Impact.STATEFUL,
)
def test_answers_beside_the_streams(session: PluginSession) -> None:
    _ = session.description.info
    plugin = session.instances.current
    plugin.close_streams()
    plugin.open_auxiliary_streams()
    try:
        for _call in range(2):
            if not (answer := plugin.call(methods.PLUGIN_INFO)).ok:
                raise answer.failure("PluginInfo with the stdio and broker streams open", ABORT)
    finally:
        plugin.close_streams()


@check(
    "NOM-LIFE-011",
    MAY,
    "The stdio and broker streams answer UNIMPLEMENTED.",
    needs=("NOM-LIFE-010",),
    impact=Impact.STATEFUL,
)
def test_streams_may_be_missing(session: PluginSession) -> None:
    plugin = session.instances.current
    endings = [stream.await_ending(_REACTION_SECONDS) for stream in plugin.open_auxiliary_streams()]
    plugin.close_streams()
    if not any(ending and ending.code == "UNIMPLEMENTED" for ending in endings):
        raise Unsupported("The plugin serves these streams.")


@check(
    "NOM-LIFE-009",
    SHOULD,
    "A health check for service `plugin` answers SERVING.",
    tolerated("Nomad makes no health check, but the service is part of go-plugin's contract and other hosts use it."),
)
def test_health(session: PluginSession) -> None:
    answer = session.instances.current.call(methods.HEALTH, HealthCheckRequest(service=methods.HEALTH_SERVICE))
    if not answer.ok:
        raise answer.failure("grpc.health.v1.Health/Check")
    expect(answer.message, "The health of the service plugin").to(
        answer.message.status == HealthCheckResponse.SERVING, "the status SERVING"
    )


@check(
    "NOM-LIFE-008",
    SHOULD,
    "After the host disconnects, the plugin accepts a new connection and stays configured.",
    tolerated("A restarted agent reconnects to a driver that is still running, and sends no new SetConfig."),
    impact=Impact.STATEFUL,
)
def test_survives_a_disconnection(session: PluginSession) -> None:
    is_device = session.description.plugin_type == pb.DEVICE
    plugin = session.serving()

    def fingerprint() -> object:
        """What lasts of a fingerprint: the devices, or that there is one."""
        stream = plugin.open(methods.DEVICE_FINGERPRINT if is_device else methods.DRIVER_FINGERPRINT)
        stream.await_message(session.run.timeout)
        if not stream.messages:
            return None
        groups = stream.messages[0].device_group if is_device else ()
        return {"fingerprinted": True, "devices": sorted(device.ID for group in groups for device in group.devices)}

    before = fingerprint()
    plugin.reconnect()
    _expect_answer(plugin, "on a new connection")
    if before is None:
        raise Inconclusive(
            "The plugin accepted a new connection, but sends no fingerprint that could show whether it is still "
            "configured."
        )
    expect(fingerprint(), "The first fingerprint on a new connection").to_be(before)


@check(
    "NOM-LIFE-007",
    SHOULD,
    "The plugin survives SIGINT.",
    tolerated("Ctrl-C on the agent ends the plugin while the agent still needs it."),
    launches=True,
)
def test_survives_sigint(session: PluginSession) -> None:
    _ = session.description.info
    plugin = session.instances.current
    session.run.transcript.note("sent SIGINT to its process group")
    with contextlib.suppress(ProcessLookupError):
        os.killpg(_process(plugin).pid, signal.SIGINT)
    _process(plugin).wait(_REACTION_SECONDS)
    _expect_answer(plugin, "after SIGINT")


def _shut_down(session: PluginSession) -> tuple[Plugin, Answer, int | None]:
    """As at the end of the agent's first launch. The exit status is None if the process had to be killed."""
    plugin = session.instances.fresh()
    plugin.open_auxiliary_streams()
    answer = plugin.call(methods.SHUTDOWN, may_exit=True)
    plugin.disconnect()
    status = _process(plugin).wait(EXIT_SECONDS)
    _process(plugin).stop(grace=0)
    return plugin, answer, status


@check(
    "NOM-LIFE-004",
    MUST,
    "A Shutdown call ends, with any status or a dropped connection.",
    HANG,
    launches=True,
    needs=("NOM-LIFE-010",),
)
def test_shutdown_ends(session: PluginSession) -> None:
    _, answer, _ = _shut_down(session)
    session.run.remark = f"The call ended with {answer.code}."


@check(
    "NOM-LIFE-005",
    SHOULD,
    "The plugin exits with status 0 within 2 s of Shutdown.",
    tolerated("Each time the agent stops the plugin, it waits 2 s and then kills the process."),
    launches=True,
    needs=("NOM-LIFE-004",),
)
def test_exits_on_shutdown(session: PluginSession) -> None:
    _, answer, status = _shut_down(session)
    if status is None and answer.code != "UNIMPLEMENTED":
        # A busy machine can hold up one exit.
        _, answer, status = _shut_down(session)
    if status != 0:
        received = f"still running; Shutdown got {answer.text}" if status is None else f"exit status {status}"
        raise Failed(f"The process {EXIT_SECONDS:g} s after Shutdown", expected="exit status 0", received=received)


@check(
    "NOM-LIFE-006",
    SHOULD,
    "The plugin's socket file is gone after Shutdown.",
    tolerated("Each launch of the plugin leaves a file behind."),
    launches=True,
    needs=("NOM-LIFE-005",),
)
def test_removes_its_socket(session: PluginSession) -> None:
    path = session.instances.fresh().address.path
    if not path or path.startswith("\0"):
        raise Unsupported("The plugin has no socket file.")
    plugin, _, status = _shut_down(session)
    if Path(plugin.address.path).exists():
        if status is None:
            raise Inconclusive("The plugin had to be killed before it could remove its socket.")
        raise Failed("The socket file after Shutdown", expected="no such file", received=plugin.address.path)
