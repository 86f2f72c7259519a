"""NOM-HS: the line that a plugin prints when it starts."""

import ipaddress

from wireproof_conformance.engine import MUST, SHOULD, Failed, Unsupported, expect, show
from wireproof_conformance.nomad.consequences import ABORT, CRASH, check, tolerated
from wireproof_conformance.nomad.launcher import LATE_HANDSHAKE, NO_HANDSHAKE
from wireproof_conformance.nomad.session import PluginSession
from wireproof_protos.address import Address
from wireproof_protos.nomad.handshake import COOKIE_VARIABLE, Part


def _judge_first_launch(session: PluginSession) -> None:
    """The fields are judged one by one, as long as there is a handshake to have them."""
    failures = session.instances.first_launch.failures
    for requirement_id in (session.run.requirement_id, LATE_HANDSHAKE, NO_HANDSHAKE):
        if requirement_id in failures:
            raise session.run.blame(requirement_id, failures[requirement_id])


@check("NOM-HS-001", MUST, "The first line on stdout is the handshake, with nothing before it.", ABORT, launches=True)
def test_handshake_comes_first(session: PluginSession) -> None:
    _judge_first_launch(session)


@check(
    "NOM-HS-002",
    MUST,
    "The handshake line ends with a newline, and is printed within 60 s of launch.",
    ABORT,
    launches=True,
)
def test_handshake_comes_in_time(session: PluginSession) -> None:
    _judge_first_launch(session)


@check("NOM-HS-003", MUST, "Field 1 of the handshake, the core version, is `1`.", ABORT, launches=True)
def test_core_version(session: PluginSession) -> None:
    _judge_first_launch(session)


@check("NOM-HS-004", MUST, "Field 2 of the handshake, the application version, is `2`.", ABORT, launches=True)
def test_application_version(session: PluginSession) -> None:
    _judge_first_launch(session)


@check(
    "NOM-HS-005",
    MUST,
    "Fields 3 and 4 of the handshake are `unix` and a bare path, or `tcp` and `host:port`.",
    ABORT,
    launches=True,
)
def test_address(session: PluginSession) -> None:
    _judge_first_launch(session)


@check("NOM-HS-006", MUST, "Field 5 of the handshake is present and is `grpc`.", ABORT, launches=True)
def test_protocol(session: PluginSession) -> None:
    _judge_first_launch(session)


@check(
    "NOM-HS-007",
    MUST,
    "Without `PLUGIN_CLIENT_CERT`, field 6 of the handshake is absent or at most 50 characters long.",
    CRASH,
    launches=True,
)
def test_no_certificate(session: PluginSession) -> None:
    _judge_first_launch(session)


@check(
    "NOM-HS-008",
    MUST,
    "The address in the handshake accepts plaintext gRPC by the time the line is printed.",
    ABORT,
    launches=True,
)
def test_listens_before_it_announces(session: PluginSession) -> None:
    session.instances.require_handshake()


@check(
    "NOM-HS-009",
    SHOULD,
    "If `NOMAD_PLUGIN_MAGIC_COOKIE` is missing or wrong, the plugin prints no handshake and exits non-zero.",
    tolerated("Someone who runs the plugin by hand gets a server and no explanation."),
    launches=True,
    last=True,
)
def test_needs_the_cookie(session: PluginSession) -> None:
    _judge_first_launch(session)
    launcher = session.instances.launcher
    for cookie in (None, "not-the-cookie"):
        session.run.transcript.start_exchange()
        subject = f"A launch with {'a wrong' if cookie else 'no'} {COOKIE_VARIABLE}"
        launch = launcher.start({COOKIE_VARIABLE: cookie})
        try:
            line = launcher.read_line(launch)
            if Part.LINE not in launch.handshake.faults:
                raise Failed(subject, expected="no handshake", received=show(line.decode(errors="replace")))
            if not launch.process.wait(session.run.timeout):
                raise Failed(subject, expected="an exit status other than 0", received=launch.process.ending)
        finally:
            launcher.retire()


@check(
    "NOM-HS-010",
    SHOULD,
    "A TCP address is on loopback, since the channel is unauthenticated.",
    tolerated("Anyone who can reach the port can configure or stop the plugin."),
    launches=True,
)
def test_tcp_is_on_loopback(session: PluginSession) -> None:
    session.instances.require_handshake()
    handshake = session.instances.first_launch.handshake
    if handshake.network != "tcp":
        raise Unsupported("The plugin serves on a Unix socket.")
    host = "" if handshake.location.startswith(":") else Address.parse(handshake.location).host
    expect(handshake.location, "The address in the handshake").to(_is_loopback(host), "one on loopback")


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
