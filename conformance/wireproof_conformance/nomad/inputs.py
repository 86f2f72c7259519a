"""The files of --config and --task: a block's content in YAML or JSON, or a block within a file of HCL."""

import shlex
from collections.abc import Callable, Sequence
from pathlib import Path

from wireproof_conformance.engine import Run
from wireproof_conformance.engine.options.secrets import hide_secrets_in
from wireproof_protos.errors import InputError
from wireproof_protos.nomad.hcl.blocks import HclDocument, agent_config, job_config
from wireproof_protos.nomad.hcl.files import Item, read_items
from wireproof_protos.plumbing.documents import Document, read_documents

HCL_SUFFIXES = (".hcl", ".nomad")


def _read_yaml(path: Path, what: str) -> Document:
    documents = read_documents(path)
    if len(documents) != 1 or not isinstance(documents[0].data, dict):
        raise InputError(
            f"{path}: expected {what} as one YAML or JSON mapping, or HCL in a file that ends in .hcl. "
            "For an empty block, write {}."
        )
    return documents[0]


def _named(items: Sequence[Item], *names: str) -> list[Item]:
    return [item for item in items if item.name in names and item.body is not None]


def _only_config(path: Path, items: Sequence[Item]) -> Item | None:
    first, *others = _named(items, "config") or [None]  # type: ignore[list-item]
    if others:
        raise InputError(f"{path}:{others[0].line}: there is a second config block. Keep one.")
    return first


class ConfigFile:
    def __init__(self, path: Path, run: Run) -> None:
        self._path = path
        self._run = run
        self._is_hcl = path.suffix.lower() in HCL_SUFFIXES
        self._items = read_items(path, version=1) if self._is_hcl else []
        self._yaml = None if self._is_hcl else _read_yaml(path, "the content of the plugin's config block")

    def block(self, reported_name: Callable[[], str]) -> Document:
        """Its data is None for a plugin block that has no config block."""
        if self._yaml:
            return self._yaml
        items = self._items
        if plugins := _named(items, "plugin"):
            plugin = plugins[0] if len(plugins) == 1 else self._choose(plugins, reported_name)
            items = plugin.body or []
            if any(item.name == "args" for item in items):
                self._run.note(f"The `args` in {self._path.name} are not passed to the plugin. Put them in --exec.")
            if _only_config(self._path, items) is None:
                return HclDocument(self._path, None, lines={(): plugin.line})
        whole = plugins or [item.name for item in items] == ["config"]
        config = _only_config(self._path, items) if whole else None
        document = agent_config(self._path, config or Item("config", 1, body=items))
        hide_secrets_in(self._run.redactor, document.data)
        return document

    def _choose(self, plugins: list[Item], reported_name: Callable[[], str]) -> Item:
        """The agent goes by the name of the plugin's file."""
        words = shlex.split(self._run.options.command or "")
        files = {Path(word).name.removesuffix(".exe") for word in words}
        found = [plugin for plugin in plugins if files.intersection(plugin.labels)]
        if not found:
            name = reported_name()
            spellings = {name, f"nomad-driver-{name}", f"nomad-device-{name}"}
            found = [plugin for plugin in plugins if spellings.intersection(plugin.labels)]
        if len(found) != 1:
            labels = ", ".join(f"{' '.join(plugin.labels)} (line {plugin.line})" for plugin in found or plugins)
            problem = "several plugin blocks are" if found else "no plugin block is"
            raise InputError(
                f"{self._path}: {problem} named as the plugin or its file is: {labels}. Give just its block."
            )
        return found[0]


class TaskFile:
    def __init__(self, path: Path, run: Run) -> None:
        self._path = path
        self._run = run
        self._is_hcl = path.suffix.lower() in HCL_SUFFIXES
        self._items = read_items(path, version=2) if self._is_hcl else []
        self._yaml = None if self._is_hcl else _read_yaml(path, "the content of a task's config block")

    def block(self, driver: str) -> Document:
        if self._yaml:
            return self._yaml
        items = self._items
        if whole := bool(_named(items, "job", "group", "task")):
            items = self._choose(driver).body or []
        bare = [item for item in items if item.name not in ("variable", "variables", "locals")]
        whole |= {item.name for item in bare} in ({"config"}, {"config", "driver"})
        config = (
            (_only_config(self._path, items) or Item("config", 1, body=[])) if whole else Item("config", 1, body=bare)
        )
        document = job_config(self._path, config, self._items)
        hide_secrets_in(self._run.redactor, document.data)
        return document

    def _choose(self, driver: str) -> Item:
        tasks, level = [], self._items
        while level:
            tasks += _named(level, "task")
            level = [inner for item in _named(level, "job", "group") for inner in item.body or ()]
        drivers = {task.line: self._driver_of(task) for task in tasks}
        if not (fitting := [task for task in tasks if drivers[task.line] == driver]):
            others = ", ".join(sorted(set(map(str, drivers.values())))) or "none"
            raise InputError(f"{self._path}: no task has the driver {driver}. The drivers of its tasks are: {others}.")
        if len(fitting) > 1:
            self._run.note(
                f"Of the tasks in {self._path.name}, the first for this driver is used: {' '.join(fitting[0].labels)}."
            )
        return fitting[0]

    def _driver_of(self, task: Item) -> object:
        named = [item for item in task.body or () if item.name == "driver"]
        return job_config(self._path, Item("task", task.line, body=named), self._items).data.get("driver")
