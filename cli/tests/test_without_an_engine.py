"""`--image` as far as it goes without a container engine. interop/containers has a real one."""

import contextlib
import os
import socket
import subprocess
import sys
import threading

import pytest

import wireproof
from wireproof_conformance.engine import CheckOptions
from wireproof_conformance.engine.process import Process
from wireproof_conformance.engine.sockets import free_address
from wireproof_conformance.engine.targets import NotListening
from wireproof_conformance.engine.targets.containers import client
from wireproof_conformance.engine.targets.containers.target import ImageTarget
from wireproof_conformance.engine.transcript import Transcript


@pytest.fixture(autouse=True)
def no_engine_is_looked_for(monkeypatch):
    monkeypatch.setattr(client, "DockerClient", lambda: pytest.fail("it looked for an engine"))


def test_with_no_engine_it_exits_with_2_and_says_what_to_install(tmp_path):
    closed = f"tcp://{free_address()}"
    environment = {"PATH": os.defpath, "HOME": str(tmp_path), "DOCKER_HOST": closed}
    argv = [sys.executable, "-m", "wireproof", "check", "prophet", "--image", "mine"]

    done = subprocess.run(argv, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=600)

    [message] = done.stderr.splitlines()
    assert done.returncode == 2
    assert f"none answers at {closed}: Connection refused. Install and start Docker, or install Podman" in message


def test_an_engine_on_another_machine_is_refused_before_it_is_contacted(monkeypatch):
    monkeypatch.setattr(client, "get_docker_host", lambda: "tcp://engine.invalid:2375")

    with pytest.raises(wireproof.InputError, match="engine on this machine"):
        wireproof.check("prophet", image="mine")


@pytest.mark.parametrize(
    ("suite", "options", "message"),
    [
        ("nomad", {"image": "mine"}, "never in a container"),
        ("prophet", {"image": "mine", "exec": "mine"}, "exactly one target"),
        ("prophet", {"image": " "}, "--image: the command is empty"),
        ("prophet", {"image": "--rm mine"}, "starts with the image's name"),
        ("prophet", {"exec": "mine", "image_port": 80}, "Add --image"),
        ("prophet", {"image": "mine", "image_port": 70_000}, "from 1 to 65535"),
        ("prophet", {"image": "mine {port}", "image_port": 80}, "Give one of them"),
        ("prophet", {"image": "mine", "image_env": "WIREPROOF_NOT_SET"}, "no variable 'WIREPROOF_NOT_SET'"),
        ("prophet", {"image": "mine", "image_mount": ".:data"}, "absolute PATH"),
        ("prophet", {"image": "mine", "image_mount": "no-such-folder:/data"}, "no file or folder"),
        ("prophet", {"image": "mine", "step_down": "kill {pid}"}, "only with --exec"),
        ("crossplane", {"image": "mine", "image_env": "PORT={port}"}, "always calls port 9443"),
        ("coala-server", {"image": "mine {tracker_addr}"}, "Add --tracker-addr"),
    ],
)
def test_options_that_do_not_fit(suite, options, message):
    with pytest.raises(wireproof.InputError, match=message):
        wireproof.check(suite, **options)


def test_a_fixed_port_of_the_shared_network_must_be_free():
    with socket.create_server(("127.0.0.1", 0)) as other, pytest.raises(wireproof.InputError, match="is in use"):
        wireproof.check("coala-server", image="mine", image_port=other.getsockname()[1])


def test_a_port_proxy_that_accepts_and_hangs_up_is_not_yet_the_server(tmp_path, monkeypatch):
    monkeypatch.setattr("wireproof_conformance.engine.targets.containers.target.PROXY_SECONDS", 60)
    target = ImageTarget(CheckOptions(image="mine {port}"), tmp_path / "dir", 0.2, Transcript())

    with socket.create_server((target.address.host, target.address.port)) as proxy:

        def hang_up():
            with contextlib.suppress(OSError):
                while True:
                    proxy.accept()[0].close()

        threading.Thread(target=hang_up, daemon=True).start()
        with pytest.raises(NotListening, match="did not listen"):
            target.await_listener(Process(["sleep", "600"]), target.address)
        proxy.shutdown(socket.SHUT_RDWR)
