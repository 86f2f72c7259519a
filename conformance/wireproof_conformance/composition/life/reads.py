"""What the steps' inputs show of the statuses and connection details that they read, and the resources they name.

Templates are searched as text, so this finds the usual spellings and not every one.
"""

import contextlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from wireproof_protos.wellknown import Object
from wireproof_reference.crossplane.apiserver.refusals import Keys, leaves
from wireproof_reference.crossplane.caller.pipeline import Step
from wireproof_reference.crossplane.objects import dig, mapping, text

_PATH = r"\$?\w*(?:\.\w[\w-]*|\[\d+\])*(?<!-)"
_ARGUMENTS = r"""((?:\s+(?:"[^"\n]*"|\d+|\$\w+))+)"""
_OF_THE_XR = re.compile(r"(composite\.resource|\b[od]?xr|\bself|\bcomposite)$", re.IGNORECASE)
_NAMED = re.compile(
    r"""(?:composition-resource-name["']?\s*[:=]\s*["']?|setResourceNameAnnotation\s+\(?")([\w.-]+)["']?\)?(?=\s*(?:$|[,}]|-\}))""",
    re.M,
)


@dataclass(frozen=True)
class Read:
    key: str | None
    """The resource, if that can be told."""
    keys: Keys
    """Within its status."""
    wanted: Any = None
    """The value that the pipeline waits for, or a pattern that it has to match."""


class Reads:
    def __init__(self, steps: Sequence[Step]) -> None:
        self.status: list[Read] = []
        self.details: list[tuple[str | None, str]] = []
        """A resource, if known, and a key of its connection details."""
        self.of_the_xr: list[Keys] = []
        """What patches read."""
        self.named: list[str] = []
        """The keys of resources that are spelt out."""
        self.hidden = not all(
            _shows_its_code(step) or (not step.input and "auto-ready" in step.function) for step in steps
        )
        """Some function has its code elsewhere than in its input."""
        texts = []
        for given in (step.input or {} for step in steps):
            if given.get("kind") == "Resources":
                self._read_patches(given)
            else:
                texts += [value for _, value in leaves(given) if isinstance(value, str)]
        for source in texts:
            self.named += _NAMED.findall(source)
            self._read_text(_normalised(source))
        self.text = "\n".join(texts)

    def of(self, key: str) -> list[Read]:
        return [read for read in self.status if read.key in (key, None)]

    def _read_patches(self, given: Object) -> None:
        for key, template in (
            *((text(each, "name"), each) for each in _items(given, "resources")),
            *((None, each) for each in _items(given, "patchSets")),
        ):
            self.named += [key] if key else []
            for patch in _items(template, "patches"):
                direction = text(patch, "type").removeprefix("Combine") or "FromComposite"
                for source in (patch, *_items(mapping(patch, "combine"), "variables")):
                    path = text(source, "fromFieldPath")
                    if direction.startswith("To"):
                        self._add(key, path, _input_of(_items(patch, "transforms")))
                    elif direction.startswith("FromComposite") and path:
                        self.of_the_xr.append(_keys_of(path))
            for detail in _items(template, "connectionDetails"):
                self._add(key, text(detail, "fromFieldPath"))
                self.details += [(key, name)] if (name := text(detail, "fromConnectionSecretKey")) else []
            for check in _items(template, "readinessChecks"):
                by_type = {"MatchTrue": True, "MatchFalse": False}.get(text(check, "type"))
                self._add(key, text(check, "fieldPath"), check.get("matchString", check.get("matchInteger", by_type)))
                if (kind := text(check, "matchCondition", "type")) not in ("", "Ready"):
                    self.status.append(
                        Read(key, ("conditions", kind), text(check, "matchCondition", "status") or "True")
                    )

    def _read_text(self, source: str) -> None:
        for found in re.finditer(
            rf"""(\b(?:eq|ne|range|in)\s+(?:\$\w+(?:,\s*\$\w+)?\s*:=\s*)?)?({_PATH})(\(?)(?:\s*(?:[=!]=)?\s*["']([^"'\n]+)["'])?""",
            source,
        ):
            before, path, call, literal = found.groups()
            path = path.rpartition(".")[0] if call else path
            owner, marker, rest = path.partition(".status.")
            key = (
                named[1]
                if (named := re.search(r"(?:resources|ocds|observed)\.(?!resources\b)([\w-]+)", owner))
                else None
            )
            key = None if key == "_" else key
            if marker and not _OF_THE_XR.search(owner):
                compared = (before or "").startswith(("eq", "ne")) or "=" in found[0].removeprefix(
                    before or ""
                ).partition(path)[2]
                listed = (before or "").startswith(("range", "in"))
                self._add(key, f"status.{rest}{'[0]' * listed}", literal if compared else None)
            if detail := re.search(r"(?i:connection_?details?)\.([\w.-]+)", path):
                self.details += [(None, detail[1]), (None, detail[1].rpartition(".")[2])]

    def _add(self, key: str | None, path: str, wanted: Any = None) -> None:
        keys = _keys_of(path)
        if keys[:1] == ("status",) and keys[1:] and keys[1] != "conditions":
            self.status.append(Read(key, keys[1:], wanted))


def _keys_of(path: str) -> Keys:
    parts = re.findall(r"""\[(\d+|\*)\]|\[['"]?([^\]'"]+)['"]?\]|([^.\[\]]+)""", path)
    return tuple((0 if index == "*" else int(index)) if index else quoted or plain for index, quoted, plain in parts)


def _shows_its_code(step: Step) -> bool:
    given = step.input or {}
    return given.get("kind") == "Resources" or any(isinstance(v, str) and "\n" in v.strip() for _, v in leaves(given))


def _items(holder: Any, member: str) -> list[Object]:
    found = dig(holder, member)
    return [each for each in found if isinstance(each, dict)] if isinstance(found, list) else []


def _input_of(transforms: list[Object]) -> Any:
    """A value that the first transform takes, if not any text will do."""
    first = transforms[0] if transforms else {}
    literals = (each["literal"] for each in _items(mapping(first, "match"), "patterns") if "literal" in each)
    if pattern := text(first, "string", "regexp", "match"):
        with contextlib.suppress(re.error):
            return re.compile(pattern)
    if text(first, "convert", "toType") in ("int", "int64", "float64"):
        return re.compile(r"^\d+$")
    return next(iter(mapping(first, "map")), None) or next(literals, None)


def _normalised(source: str) -> str:
    """Go templates, Python and KCL, with every look-up spelt as a dotted path."""
    source = re.sub(r"\?(?=[.\[])", "", source)
    source = re.sub(
        r"""\.get\(\s*["']([\w-]+)["'][^()\n]*\)|\[\s*["']([\w-]+)["']\s*\]""", lambda m: f".{m[1] or m[2]}", source
    )
    source = re.sub(rf"\bdig{_ARGUMENTS}(\s+(?:[a-z]+|\(\s*(?:list|dict)\s*\))(?=\s))?", _dug, source)
    source = re.sub(r"""getComposedResource\s+\S+\s+"([\w-]+)\"""", r".resources.\1", source)
    for _ in range(3):
        source = re.sub(rf"\b(?:index|get)\s+({_PATH}){_ARGUMENTS}", lambda m: m[1] + "".join(_steps(m[2])), source)
        source = re.sub(rf"(?<!\w)\(\s*({_PATH})\s*\)", r"\1", source)
        for name, path in dict(re.findall(rf"(\$?\b\w+)\s*:?=\s*({_PATH})", source)).items():
            if re.search(r"status|resources|ocds|composite|oxr", path) and not re.match(rf"{re.escape(name)}\b", path):
                source = re.sub(rf"""(?<![\w.$]){re.escape(name)}(?=[.\[]|\s+["\d])""", path, source)
    # Within `with`, the dot is that value.
    within = rf"\bwith\s+({_PATH})\s*-?\}}\}}(.*?)(?=\{{\{{-?\s*(?:end|with|range)\b)"
    return re.sub(within, lambda m: f"{m[1]} " + re.sub(r"(?<=[\s{(])(?=\.\w)", m[1], m[2]), source, flags=re.DOTALL)


def _dug(found: re.Match[str]) -> str:
    """The last argument before the map is the default."""
    steps = list(_steps(found[1]))
    return f" _{''.join(steps if found[2] else steps[:-1])} "


def _steps(arguments: str) -> Iterator[str]:
    for quoted, number, variable in re.findall(r'"([^"]*)"|(\d+)|(\$\w+)', arguments):
        yield f"[{number}]" if number else "._" if variable else f".{quoted}"
