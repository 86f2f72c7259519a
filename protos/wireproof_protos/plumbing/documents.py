"""Reads the YAML and JSON files that users write, with errors that name the file, line and key."""

import json
import re
import secrets
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from wireproof_protos.errors import InputError
from wireproof_protos.plumbing.kubernetes_yaml import TAG, KubernetesLoader, plain_value
from wireproof_protos.plumbing.validation import explain, key_path

MAX_FILE_BYTES = 32 * 1024 * 1024
MAX_DEPTH = 100
MAX_VALUES = 1_000_000
"""In one file, counting an alias as all that it stands for."""

Model = TypeVar("Model", bound=BaseModel)

_SLIPS = {
    "```": "Remove the Markdown fence.",
    "}/": "Put a value that starts with { in quotes.",
    " **/": "Put a value that starts with * in quotes.",
    "\t": "Indent with spaces, not tabs.",
    "\N{NO-BREAK SPACE}": "Replace the no-break space with a plain one.",
}

# libyaml refuses two things that a JSON string may hold: escaped surrogates, and some control characters. They pass
# through it in hex, behind a word that no file holds.
_REFUSED = re.compile(r"\\\\|\\u(?P<escaped>[dD][89a-fA-F][0-9a-fA-F]{2})|(?P<raw>[\x7f-\x84\x86-\x9f\ufffe\uffff])")
_DISGUISE = f"z{secrets.token_hex(6)}"
_DISGUISED = re.compile(f"{_DISGUISE}([ur])(....)")


@dataclass(frozen=True)
class Document:
    path: Path
    data: Any
    node: yaml.Node | None = None

    def error(self, keys: Sequence[str | int], problem: str) -> InputError:
        """An error about the value at `keys`, placed at the nearest line that exists."""
        line = self._line(keys)
        place = f"{self.path}:{line}" if line else str(self.path)
        return InputError(": ".join(part for part in (place, key_path(keys), problem) if part))

    def require_schema(self, ours: str, what: str) -> None:
        """A file that people write may leave its version out."""
        schema = str(self.data.get("schema", ours)) if isinstance(self.data, dict) else ours
        if schema != ours:
            newer = schema.partition("/")[0] == ours.partition("/")[0]
            problem = "from a newer wireproof. Upgrade to open it" if newer else f"not {what}. Expected {ours}"
            raise self.error(["schema"], f"{schema} is {problem}.")

    def parse(self, model: type[Model]) -> Model:
        try:
            return model.model_validate(self.data)
        except ValidationError as error:
            raise self.error(*explain(model, self.data, error)) from None

    def _line(self, keys: Sequence[str | int]) -> int | None:
        node = self.node
        if node is None:
            return None
        line: int = node.start_mark.line
        for key in keys:
            if isinstance(node, yaml.MappingNode):
                found = next((pair for pair in reversed(node.value) if pair[0].value == str(key)), None)
            elif isinstance(node, yaml.SequenceNode) and isinstance(key, int) and key < len(node.value):
                found = (node.value[key], node.value[key])
            else:
                found = None
            if found is None:
                break
            line, node = found[0].start_mark.line, found[1]
        return line + 1


def read_documents(path: Path, *, kubernetes: bool = False) -> list[Document]:
    """Every non-empty document of a file. With `kubernetes`, it is read as kubectl would read it."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot read it: {error.strerror}. Check the path.") from None
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_FILE_BYTES >> 20} MiB.")
    return parse_documents(content, path, kubernetes=kubernetes)


def read_document(path: Path, *, kubernetes: bool = False) -> Document:
    documents = read_documents(path, kubernetes=kubernetes)
    if len(documents) != 1:
        raise InputError(f"{path}: expected one YAML or JSON document, found {len(documents) or 'none'}.")
    return documents[0]


def parse_documents(content: bytes, path: Path, *, kubernetes: bool = False) -> list[Document]:
    try:
        text = _as_yaml(content.decode(json.detect_encoding(content)))
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not text in UTF-8 or UTF-16: {error.reason}. Save it as UTF-8.") from None
    try:
        _check_limits(text, path)
        loader = _ManifestLoader(text) if kubernetes else _Loader(text)
        return [document for document in _load(loader, path) if document.data is not None]
    except yaml.YAMLError as error:
        raise _syntax_error(path, text, error) from None


def dump_documents(documents: Sequence[Any], *, compact: bool = False) -> str:
    """YAML that reads back as the same data, here and in Kubernetes. `compact` puts the innermost parts in a line."""
    style, width = (None, 160) if compact else (False, 100)
    return yaml.dump_all(
        documents, Dumper=_Dumper, sort_keys=False, allow_unicode=True, default_flow_style=style, width=width
    )


def _as_yaml(text: str) -> str:
    """The same lines, spelt so that libyaml reads JSON too."""
    if text.lstrip().startswith(("{", "[")):  # A tab may not stand before or after the outermost brackets.
        text = "\n" * text.removesuffix(text.lstrip()).count("\n") + text.strip()

    def disguised(found: re.Match[str]) -> str:
        if found["raw"]:
            return f"{_DISGUISE}r{ord(found['raw']):04x}"
        return f"{_DISGUISE}u{found['escaped']}" if found["escaped"] else found[0]

    return _REFUSED.sub(disguised, text)


def _as_written(node: yaml.ScalarNode | yaml.MappingNode) -> str:
    if not isinstance(node, yaml.ScalarNode):
        raise yaml.MarkedYAMLError(problem="expected a single value", problem_mark=node.start_mark)

    def original(found: re.Match[str]) -> str:
        # Only between double quotes is a backslash an escape.
        return chr(int(found[2], 16)) if found[1] == "r" or node.style == '"' else f"\\u{found[2]}"

    text, count = _DISGUISED.subn(original, node.value)
    return text.encode("utf-16", "surrogatepass").decode("utf-16") if count else text


def _syntax_error(path: Path, text: str, error: yaml.YAMLError) -> InputError:
    if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
        problem = ", ".join(part for part in (error.context, error.problem) if part)
        if "maximum nesting" in problem:  # libyaml looks far enough ahead to meet its own limit first.
            _require_within_limits(MAX_DEPTH + 1, 0, path)
        line = error.problem_mark.line
        nearby = "\n".join(text.splitlines()[max(0, line - 1) : line + 1])
        hint = next((f" {hint}" for sign, hint in _SLIPS.items() if sign in nearby), "")
        return InputError(f"{path}:{line + 1}: not valid YAML or JSON: {problem}.{hint}")
    return InputError(f"{path}: not text in UTF-8 or UTF-16: {str(error).splitlines()[0]}. Save it as UTF-8.")


def _check_limits(text: str, path: Path) -> None:
    """Walk the event stream, which takes no recursion and expands no alias."""
    values = characters = deepest = 0
    open_nodes: list[tuple[str | None, int, int, int]] = []
    anchored: dict[str | None, tuple[int, int, int] | None] = {}
    for event in yaml.parse(text, Loader=_Loader):
        if isinstance(event, yaml.CollectionStartEvent):
            open_nodes.append((event.anchor, values, characters, deepest))
            anchored[event.anchor] = None
            values, deepest = values + 1, len(open_nodes)
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, values_before, characters_before, deepest_before = open_nodes.pop()
            anchored[anchor] = (values - values_before, characters - characters_before, deepest - len(open_nodes))
            deepest = max(deepest, deepest_before)
        elif isinstance(event, yaml.AliasEvent):
            if (meant := anchored.get(event.anchor, (1, 0, 0))) is None:
                raise InputError(f"{path}: the alias *{event.anchor} contains itself.")
            size, length, height = meant
            values, characters, deepest = values + size, characters + length, max(deepest, len(open_nodes) + height)
        elif isinstance(event, yaml.ScalarEvent):
            anchored[event.anchor] = (1, len(event.value), 0)
            values, characters = values + 1, characters + len(event.value)
        _require_within_limits(deepest, values, path)
        if characters > MAX_FILE_BYTES:
            raise InputError(f"{path}: its aliases stand for more than the limit of {MAX_FILE_BYTES >> 20} MiB.")


def _require_within_limits(depth: int, values: int, path: Path) -> None:
    if depth > MAX_DEPTH:
        raise InputError(f"{path}: nested deeper than the limit of {MAX_DEPTH} levels.")
    if values > MAX_VALUES:
        raise InputError(f"{path}: more than the limit of {MAX_VALUES:,} values, aliases included.")


def _load(loader: "_Loader | _ManifestLoader", path: Path) -> Iterator[Document]:
    while loader.check_node() and (node := loader.get_node()):
        try:
            yield Document(path, loader.construct_document(node), node)
        except UnicodeDecodeError:
            raise InputError(f"{path}: a \\u escape is only half of a surrogate pair.") from None
        except (ValueError, KeyError) as error:
            raise InputError(f"{path}: a value does not fit its YAML type: {error}.") from None


class _ManifestLoader(KubernetesLoader):
    construct_scalar = staticmethod(_as_written)


class _Loader(yaml.CSafeLoader):
    """For wireproof's own formats: YAML 1.1, limited to what JSON can hold."""

    construct_scalar = staticmethod(_as_written)

    def construct_object_with_text_keys(self, node: yaml.Node) -> dict[str, Any]:
        if not isinstance(node, yaml.MappingNode):
            raise yaml.MarkedYAMLError(problem="expected a mapping", problem_mark=node.start_mark)
        seen = set()
        for key, _ in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise yaml.MarkedYAMLError(problem="a key must be plain text", problem_mark=key.start_mark)
            if key.value in seen:
                problem = f"the key {key.value} is given twice"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(key.value)
        self.flatten_mapping(node)
        return {_as_written(key): self.construct_object(value, deep=True) for key, value in node.value}

    def construct_text(self, node: yaml.ScalarNode) -> str:
        return str(self.construct_scalar(node))

    def refuse(self, node: yaml.Node) -> None:
        raise yaml.MarkedYAMLError(problem=f"JSON has nothing like {node.tag}", problem_mark=node.start_mark)

    def construct_number(self, node: yaml.ScalarNode) -> Any:
        if ":" in node.value:  # 12:30 is a time or a port mapping, not base 60.
            return node.value
        return self.construct_yaml_int(node) if node.tag == f"{TAG}int" else self.construct_yaml_float(node)


_Loader.add_constructor(f"{TAG}map", _Loader.construct_object_with_text_keys)
for _name in ("int", "float"):
    _Loader.add_constructor(TAG + _name, _Loader.construct_number)
for _name in ("timestamp", "value", "binary", "merge"):
    _Loader.add_constructor(TAG + _name, _Loader.construct_text)
for _name in ("set", "omap", "pairs"):
    _Loader.add_constructor(TAG + _name, _Loader.refuse)


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        # Outside double quotes, these would be read as line breaks.
        if re.search("[\x85\u2028\u2029]", text):
            return self.represent_scalar(f"{TAG}str", text, '"')
        return self.represent_scalar(f"{TAG}str", text, None if plain_value(text) == text else "'")


_Dumper.add_representer(str, _Dumper.represent_text)
for _side in (_Loader, _Dumper):
    _side.add_implicit_resolver(f"{TAG}float", re.compile(r"^[-+]?\d+(\.\d*)?[eE][-+]?\d+$"), "-+0123456789")
