"""Stands in for a plugin that nursery.py forks, and notes its own process id. Usage: forked.py SOCKET NAME KIND"""

import json
import os
import signal
import socket
import sys

path, name, kind = sys.argv[1:]
signal.signal(signal.SIGINT, signal.SIG_IGN)
with open(f"{os.path.dirname(path)}/{name}.pids", "a") as pids:  # noqa: PTH120, PTH123
    print(os.getpid(), file=pids)
connection = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
connection.connect(path)
socket.send_fds(connection, [json.dumps([name, kind, dict(os.environ)]).encode()], [1, 2])
sys.exit(int(connection.recv(1) or 2))
