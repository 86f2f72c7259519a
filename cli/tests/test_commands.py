"""The commands as a user runs them: their output, files and exit statuses."""

import contextlib
import json
import shlex
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import grpc
import pytest

from wireproof_conformance.engine.sockets import free_address

WIREPROOF = [sys.executable, "-m", "wireproof"]


@pytest.fixture
def wireproof(tmp_path):
    def run(*arguments):
        argv = [*WIREPROOF, *map(str, arguments)]
        return subprocess.run(argv, cwd=tmp_path, capture_output=True, text=True, timeout=600)

    return run


def assert_could_not_run(done, cause):
    assert done.returncode == 2
    [message] = done.stderr.splitlines()
    assert message.startswith("wireproof: ")
    assert cause in message


def test_a_failure_exits_with_1_and_its_repeat_command_shows_it_again(wireproof, tmp_path):
    done = wireproof("check", "crossplane", "--reference", "--defect", "replaces-context", "--only", "XFN-CTX-00[1]")
    report = json.loads((tmp_path / "wireproof-report/report.json").read_text())
    [repeat] = [result["failure"]["repeat"] for result in report["results"] if result["failure"]]
    again = wireproof(*shlex.split(repeat)[1:], "--out", "again")
    rendered = wireproof("report", "render", "again", "--out", "copy")

    assert (done.returncode, again.returncode, rendered.returncode) == (1, 1, 0)
    assert report["verdict"] == "nonconformant"
    assert all("FAILED XFN-CTX-001" in run.stdout for run in (done, again, rendered))
    assert (tmp_path / "copy/report.html").read_text() == (tmp_path / "again/report.html").read_text()


def test_partial_passes_the_gate_unless_completeness_is_required(wireproof):
    arguments = ("check", "crossplane", "--reference", "--only", "XFN-RPC-001")

    assert (wireproof(*arguments).returncode, wireproof(*arguments, "--require-complete").returncode) == (0, 1)


@contextlib.contextmanager
def closed_port():
    yield free_address()


@contextlib.contextmanager
def silent_socket():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield f"127.0.0.1:{listener.getsockname()[1]}"


@contextlib.contextmanager
def http_server():
    with ThreadingHTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


@contextlib.contextmanager
def other_grpc_server():
    server = grpc.server(ThreadPoolExecutor(1))
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    yield f"127.0.0.1:{port}"
    server.stop(None)


@pytest.mark.parametrize(
    ("target", "cause"),
    [
        (closed_port, "Connection refused"),
        (silent_socket, "accepts connections and stays silent"),
        (http_server, "speaks another protocol"),
        (other_grpc_server, "serves no composition function"),
    ],
)
def test_a_target_that_never_speaks_the_protocol_exits_with_2(wireproof, target, cause):
    with target() as address:
        assert_could_not_run(wireproof("check", "crossplane", address, "--wait", "0.5"), cause)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("check crossplane --exec no-such-program", "cannot start no-such-program"),
        ("check crossplane --exec false", "exited with status 1 before it listened"),
        ("check crossplane --reference --xr absent.yaml --composition bad.yaml", "absent.yaml: cannot read it"),
        ("check crossplane --reference --operation bad.yaml", "bad.yaml:2: not valid YAML"),
        ("check crossplane --reference --defect chaty", "Did you mean chatty"),
        ("check crossplane --reference --out bad.yaml", "Choose another --out"),
        ("check crosplane localhost:1", "Did you mean crossplane"),
        ("check crossplane", "exactly one target"),
        ("serve crossplane --address 127.0.0.1:0", "or add --insecure"),
        ("report render bad.yaml", "not JSON"),
        ("list things", "Choose from suites"),
    ],
)
def test_a_users_mistake_exits_with_2(wireproof, tmp_path, command, cause):
    (tmp_path / "bad.yaml").write_text("kind: [\n")

    assert_could_not_run(wireproof(*command.split()), cause)


@contextlib.contextmanager
def serving(*flags):
    argv = [*WIREPROOF, "serve", "crossplane", "--insecure", "--address", "127.0.0.1:0", *flags]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().removeprefix("listening on ").strip()
        finally:
            server.terminate()
    assert server.returncode == 0


def test_a_run_in_which_nothing_is_judged_is_an_error(wireproof):
    with serving() as address:
        done = wireproof("check", "crossplane", address, "--only", "XFN-CFG-002")

    assert done.returncode == 2
    assert "no requirement could be judged. XFN-CFG-002 is not-run" in done.stderr


@pytest.mark.parametrize(
    ("what", "keys"),
    [("suites", {"name"}), ("requirements", {"name", "id", "level", "text"}), ("defects", {"name", "breaks"})],
)
def test_lists_as_json_and_as_a_table(wireproof, what, keys):
    rows = json.loads(wireproof("list", what, "crossplane", "--json").stdout)
    table = wireproof("list", what, "crossplane").stdout.splitlines()

    assert all(keys <= row.keys() for row in rows)
    assert [line.split()[0] for line in table[1:]] == [row["name"] for row in rows] != []


def test_selftest_says_which_check_catches_which_defect(wireproof):
    done = wireproof("selftest", "crossplane", "--defect", "no-ttl", "--jobs", "1")

    assert done.returncode == 0
    assert done.stdout.splitlines()[1].split() == ["no-ttl", "crossplane", "XFN-TTL-001"]
