"""Forks a reference plugin for each forked.py that connects, which spares hundreds of launches Python's imports."""

import asyncio
import json
import os
import signal
import socket
import sys
import threading
from pathlib import Path

from wireproof_reference.nomad.plugin.defects import DEFECTS
from wireproof_reference.nomad.plugin.driver import DriverCore
from wireproof_reference.nomad.plugin.server import PluginServer
from wireproof_reference.nomad.plugin.transcript import PluginTranscript


def become_plugin(connection):
    message, (stdout, stderr), *_ = socket.recv_fds(connection, 1 << 20, 2)
    name, kind, environment = json.loads(message)
    os.dup2(stdout, 1)
    os.dup2(stderr, 2)
    os.environ.clear()
    os.environ.update(environment)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    # It dies with its stand-in, as abruptly as if it had been killed itself.
    threading.Thread(target=lambda: (connection.recv(1), os._exit(1)), daemon=True).start()
    sound = {"driver": PluginServer(make_core=DriverCore), "device": PluginServer()}
    server = sound.get(kind) or DEFECTS[kind].variant()

    class Named(server.make_core):
        def info(self):
            info = super().info()
            info.name = name
            return info

    server.make_core, server.transcript = Named, PluginTranscript(Path(sys.argv[1]).with_name(f"{name}.jsonl"))
    asyncio.run(server.serve())
    connection.send(b"0")


signal.signal(signal.SIGCHLD, signal.SIG_IGN)
listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
listener.bind(f"{sys.argv[1]}.new")
listener.listen(128)
Path(f"{sys.argv[1]}.new").rename(sys.argv[1])
while True:
    with listener.accept()[0] as accepted:
        if os.fork() == 0:
            try:
                become_plugin(accepted)
            finally:
                os._exit(0)
