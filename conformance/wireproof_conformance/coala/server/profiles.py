"""Which settings the server runs with, and its restart with others where --exec allows that."""

import json
from typing import Any

from wireproof_conformance.coala import settings_file
from wireproof_conformance.coala.server.knowledge import CLIENT_TRACK, SERVER_TRACK, Knowledge
from wireproof_conformance.coala.server.options import ServerOptions
from wireproof_conformance.coala.settings_file import Flat
from wireproof_conformance.engine import Run

# Short runs, and no value at its default, so that one which the server ignores shows.
_OWN_SETTINGS = {
    "task_id": "wireproof",
    "seed": 7,
    "server": {"rounds": 3, "clients_per_round": 3},
    "client": {
        "batch_size": 16,
        "test_batch_size": 6,
        "local_epoch": 2,
        "optimizer": {"type": "SGD", "lr": 0.25, "momentum": 0.5},
    },
}


class Profiles:
    """A profile is a whole tree of settings, named by its JSON."""

    def __init__(self, run: Run, options: ServerOptions) -> None:
        self.variable = settings_file.PLACEHOLDER in options.launch_text
        self.file = run.scratch / "settings.yaml"
        self._run = run
        self._base: dict[str, Any] | None = None
        if options.settings:
            self._base = settings_file.read_tree(options.settings, run.note)
        elif self.variable:
            tracking = dict.fromkeys((SERVER_TRACK, CLIENT_TRACK), options.tracker_addr is not None)
            self._base = settings_file.changed(_OWN_SETTINGS, tracking)
        self.base = self.running = json.dumps(self._base)
        self._asked_by, self._changes = "", dict[str, Any]()
        self._knowledge: dict[str, Knowledge] = {}

    def ask_for(self, changes: Flat) -> None:
        """Until the running check ends."""
        if self.variable:
            self._changes = {**self._current_changes, **changes}
            self._asked_by = self._run.requirement_id

    @property
    def wanted(self) -> str:
        if self._base is None:
            return self.base
        already = settings_file.in_effect(self._base)
        changes = {key: value for key, value in sorted(self._current_changes.items()) if already[key] != value}
        return json.dumps(settings_file.changed(self._base, changes))

    @property
    def knowledge(self) -> Knowledge:
        profile = self.wanted
        if profile not in self._knowledge:
            tree = json.loads(profile)
            self._knowledge[profile] = Knowledge({} if tree is None else settings_file.in_effect(tree))
        return self._knowledge[profile]

    def write(self, profile: str) -> None:
        """For the next start."""
        self.running = profile
        if self.variable:
            settings_file.write_tree(self.file, json.loads(profile))
            self._run.transcript.note("wrote the settings", json.loads(profile))

    @property
    def _current_changes(self) -> dict[str, Any]:
        return self._changes if self._asked_by == self._run.requirement_id else {}
