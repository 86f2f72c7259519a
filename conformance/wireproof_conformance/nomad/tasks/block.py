"""The config block of our tasks: the user's, if there is one, with a command of our own in it."""

import json
import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from wireproof_conformance.engine import NotRun, Run
from wireproof_conformance.nomad.tasks.probe import SHELL
from wireproof_conformance.nomad.topologies import PLAIN
from wireproof_protos.nomad.config import Body, ConfigError, decode_config
from wireproof_protos.nomad.hcl.values import Invalid, Undecided, Value
from wireproof_protos.nomad.schema import Node
from wireproof_protos.pb.nomad_driver import CapabilitiesResponse, DriverCapabilities
from wireproof_protos.plumbing.documents import Document
from wireproof_reference.nomad.host.tasks import TaskBuilder, TaskSpec, interpolated

SCRIPT = "{script}"
"""In a user's block, where the text for `sh -c` goes if the driver does not take it as `command` and `args`."""
_COMMAND_KEYS = ("command", "args")
_NEED_A_NETWORK = ("ports", "port_map")


class TaskBlock:
    def __init__(self, run: Run, schema: Node, file: Document | None) -> None:
        """Raises NotRun if no task can be described, and InputError if the user's block does not fit the schema."""
        self.schema = schema
        self.given: dict[str, Any] = dict(file.data) if file else {}
        self.places_script = SCRIPT in json.dumps(self.given, default=str)
        for key in _NEED_A_NETWORK:
            if self.given.pop(key, None):
                run.note(f"`{key}` of --task is left out, since wireproof's tasks have no ports.")
        try:
            self._kinds = {
                reader.name: reader.declared_type.kind
                for reader in schema.readers()
                if reader.kind == "Attr" and reader.name in _COMMAND_KEYS
            }
            self.value(self.body(["true"]), _sample_environment())
        except ConfigError as error:
            if file:
                raise file.error(error.keys, error.problem) from None
            raise NotRun(f"No task can be made up: {error}", option="--task") from None
        except (Invalid, Undecided) as why:
            raise NotRun(f"No config of a task could be worked out: {why}.", option="--task") from None

    def running(self, script: str) -> Body:
        return _with_script(self.given, _escaped(script)) if self.places_script else self.body([SHELL, "-c", script])

    def body(self, argv: Sequence[str]) -> Body:
        """Where the user places the script, only a shell can be run, and it is made to run this."""
        if self.places_script:
            return self.running(f"exec {shlex.join(argv)}")
        return self._with_command(list(map(_escaped, argv)))

    def program(self, path: str) -> Body:
        """Runs the file at this path in the allocation's directory."""
        if self.places_script:
            return self.running(f'exec "$NOMAD_ALLOC_DIR"/{path}')
        return self._with_command([f"${{NOMAD_ALLOC_DIR}}/{path}"])

    def _with_command(self, words: list[str]) -> Body:
        kept = {key: value for key, value in self.given.items() if key not in _COMMAND_KEYS}
        match self._kinds:
            case {"command": "string" | "any", "args": "list" | "any"}:
                return kept | {"command": words[0], "args": words[1:]}
            case {"command": "list"}:
                return kept | {"command": words}
        reason = (
            "The driver's tasks have no `command` and `args`. "
            f"Write {SCRIPT} in --task where the text for `sh -c` goes."
        )
        raise NotRun(reason, option="--task")

    def value(self, body: Body, environment: Mapping[str, str]) -> Value:
        return decode_config(self.schema, interpolated(body, environment))


def _sample_environment() -> Mapping[str, str]:
    able = CapabilitiesResponse(capabilities=DriverCapabilities())
    return TaskBuilder(PLAIN, "/").build(TaskSpec("sample", {}), 0, able).env


def _escaped(text: str) -> str:
    return text.replace("${", "$${").replace("%{", "%%{")


def _with_script(value: Any, script: str) -> Any:
    if isinstance(value, Mapping):
        return {key: _with_script(item, script) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_script(item, script) for item in value]
    return value.replace(SCRIPT, script) if isinstance(value, str) else value
