"""What is known of the settings of the server as it now runs."""

import json
from dataclasses import dataclass, field
from typing import Any

from wireproof_conformance.engine import NotRun

ROUNDS, PER_ROUND, RANDOM = "server.rounds", "server.clients_per_round", "server.random_selection"
STRATEGY, CONTENT = "server.aggregation_strategy", "server.aggregation_content"
TEST_MODE, TEST_METHOD, TEST_EVERY, TEST_ALL = "test_mode", "test_method", "server.test_every", "server.test_all"
SERVER_TRACK, CLIENT_TRACK = "server.track", "client.track"
ROUND_TIMEOUT = "server.round_timeout"
IN_CLIENT, IN_SERVER = "test_in_client", "test_in_server"


@dataclass
class Knowledge:
    stated: dict[str, Any] = field(default_factory=dict)
    """By the user's file, or by the server to its tracker."""
    inferred: dict[str, Any] = field(default_factory=dict)
    """From what it did."""

    def get(self, key: str) -> Any:
        return self.stated.get(key, self.inferred.get(key))

    def as_stated(self, key: str) -> Any:
        if key not in self.stated:
            raise unknown(key)
        return self.stated[key]

    def summary(self) -> dict[str, str]:
        shown = (ROUNDS, PER_ROUND, RANDOM, STRATEGY, CONTENT, TEST_MODE, TEST_EVERY, TEST_ALL)
        inferred = {key: value for key, value in self.inferred.items() if key not in self.stated}
        return {
            title: ", ".join(f"{key.removeprefix('server.')} {json.dumps(known[key])}" for key in shown if key in known)
            for title, known in (("settings", self.stated), ("inferred settings", inferred))
            if known.keys() & set(shown)
        }


def unknown(key: str) -> NotRun:
    return NotRun(f"This check depends on the server's {key}, which cannot be told from outside.", option="--settings")
