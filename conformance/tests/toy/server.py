"""The toy server: `server.py PORT FOLDER [FAULT...]`."""

import json
import os
import socketserver
import subprocess
import sys
import time
from pathlib import Path

port, folder, *faults = sys.argv[1:]
saved = Path(folder, "values.json")
values = json.loads(saved.read_text()) if saved.exists() else {}


def answer(verb, key="", value=""):
    if verb == "PING":
        return "PONG"
    if verb == "SET" and "no-set" not in faults:
        values[key] = str(min(int(value), 99)) if "clamps" in faults else value
        if "forgets" not in faults:
            saved.write_text(json.dumps(values))
        return "OK"
    if verb == "GET":
        return values.get(key, "NONE")
    if verb == "DEL":
        if "keeps-deleted" not in faults:
            values.pop(key, None)
        return "OK"
    if (verb == "JUNK" and "dies" in faults) or (verb == "LOGIN" and "dies-on-login" in faults):
        print("panic: junk", flush=True)
        os._exit(3)
    if verb == "JUNK" and "hangs" in faults:
        Path(faults[-1]).write_text(f"{os.getpid()} {subprocess.Popen(['sleep', '300']).pid}")
        time.sleep(300)
    return f"ERROR {verb} {key}"


class Handler(socketserver.StreamRequestHandler):
    def handle(self):
        for line in self.rfile:
            self.wfile.write(answer(*line.decode().split()).encode() + b"\n")


socketserver.ThreadingTCPServer.allow_reuse_address = True
socketserver.ThreadingTCPServer(("127.0.0.1", int(port)), Handler).serve_forever()
