"""A reference server in a process of its own, for the tests of somebody's client."""

import contextlib
import json
import shlex
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from wireproof_conformance.engine.authoring.suite import reference_command
from wireproof_conformance.engine.options.command_line import OptionValue, as_flags
from wireproof_conformance.engine.process import Process
from wireproof_protos.address import LOOPBACK, Address
from wireproof_protos.errors import InputError
from wireproof_protos.nomad.handshake import COOKIE_VARIABLE

START_SECONDS = 120.0
SUMMARY_LINES, SUMMARY_WIDTH = 20, 300
_ANNOUNCEMENT = "listening on "


class Reference:
    """A running reference. `address` is host:port, or unix:PATH if that was asked for."""

    def __init__(self, service: str, address: str, transcript: Path, flags: list[str]) -> None:
        self._argv = shlex.split(reference_command(service, *flags, f"--transcript={transcript}"))
        self._service = service
        self._transcript = transcript
        # The file is appended to, and may hold earlier runs.
        self._transcript_start = transcript.stat().st_size if transcript.is_file() else 0
        self.address = address
        self._start()

    @property
    def port(self) -> int:
        return Address.parse(self.address).port

    @property
    def output(self) -> str:
        """What its latest process printed."""
        return self._process.raw_output

    def transcript(self) -> list[dict[str, Any]]:
        """Every message so far, as `serve --transcript` writes them. An answered call is always among them."""
        return [json.loads(line) for line in self._lines()]

    def received(self, method: str | None = None) -> list[Any]:
        """The bodies of the messages that it received, of one method or of all."""
        lines = (line for line in self.transcript() if line["direction"] == "received" and "body" in line)
        return [line["body"] for line in lines if method in (None, line["method"])]

    def summary(self) -> str:
        """The end of the transcript, in a short line for each message."""
        rows = []
        for line in self._lines()[-SUMMARY_LINES:]:
            entry = json.loads(line)
            said = [entry[key] for key in ("direction", "method", "status", "detail") if entry.get(key)]
            rows.append(f"{' '.join(said)} {json.dumps(entry['body']) if 'body' in entry else ''}"[:SUMMARY_WIDTH])
        return "\n".join(rows) or "It received nothing."

    def kill(self) -> None:
        """With SIGKILL, as in a power cut."""
        self._process.stop(grace=0)

    def restart(self) -> None:
        """Kill it, and start it again on the same address. Only what is in `state_dir` survives."""
        self.kill()
        self._start()

    def stop(self) -> None:
        self._process.stop()

    def _lines(self) -> list[bytes]:
        """Those that are complete."""
        return self._transcript.read_bytes()[self._transcript_start :].split(b"\n")[:-1]

    def _start(self) -> None:
        self._process = process = Process([*self._argv, f"--address={self.address}"], {COOKIE_VARIABLE: None})
        try:
            line = process.first_line(START_SECONDS).decode(errors="replace")
            if not line.startswith(_ANNOUNCEMENT):
                process.wait(5.0)
                raise InputError(f"the {self._service} reference did not start.{process.last_words()}")
        except BaseException:
            self.kill()
            raise
        self.address = line.removeprefix(_ANNOUNCEMENT).strip()


@contextlib.contextmanager
def serve(
    service: str, /, *, address: str = f"{LOOPBACK}:0", transcript: str | Path | None = None, **options: OptionValue
) -> Iterator[Reference]:
    """Options are the flags of `wireproof serve SERVICE`, such as defect="NAME". Raises InputError for a bad one."""
    with tempfile.TemporaryDirectory(prefix="wireproof-") as scratch:
        file = Path(transcript or Path(scratch, "transcript.jsonl")).absolute()
        reference = Reference(service, address, file, as_flags(options))
        try:
            yield reference
        finally:
            reference.stop()
