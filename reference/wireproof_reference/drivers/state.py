"""A core's durable tables, in one SQLite file of a state folder."""

import sqlite3
from collections.abc import Iterable
from pathlib import Path

from wireproof_protos.errors import InputError
from wireproof_reference.core import Tables, Write

FORMAT_VERSION = 1


class StateFolder:
    def __init__(self, folder: Path, service: str) -> None:
        self._path = folder / f"{service}.sqlite3"
        try:
            folder.mkdir(parents=True, exist_ok=True)
            self._database = sqlite3.connect(self._path, timeout=1)
            self._prepare()
        except (OSError, sqlite3.Error) as error:
            busy = getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY
            cause = "another server is using it" if busy else error
            raise InputError(f"{self._path}: cannot open it: {cause}. Choose another --state-dir.") from None

    def _prepare(self) -> None:
        # Two servers on one folder would each acknowledge what the other overwrites.
        self._database.execute("PRAGMA locking_mode = EXCLUSIVE")
        (version,) = self._database.execute("PRAGMA user_version").fetchone()
        if version > FORMAT_VERSION:
            self._database.close()
            raise InputError(f"{self._path}: format {version} is from a newer wireproof. Upgrade to open it.")
        self._database.executescript(f"""
            PRAGMA journal_mode = WAL;
            PRAGMA synchronous = FULL;
            CREATE TABLE IF NOT EXISTS state (
                name TEXT, key BLOB, value BLOB NOT NULL, PRIMARY KEY (name, key)
            ) WITHOUT ROWID;
            PRAGMA user_version = {FORMAT_VERSION};
        """)

    def load(self) -> Tables:
        """Every table, with its keys in byte order."""
        tables: dict[str, dict[bytes, bytes]] = {}
        try:
            for name, key, value in self._database.execute("SELECT * FROM state ORDER BY name, key"):
                tables.setdefault(name, {})[key] = value
        except sqlite3.Error as error:
            raise InputError(f"{self._path}: cannot read it: {error}. Restore it from a backup.") from None
        return tables

    def write(self, writes: Iterable[Write]) -> None:
        latest = {(write.table, write.key): write.value for write in writes}
        with self._database:
            self._database.executemany(
                "INSERT OR REPLACE INTO state VALUES (?, ?, ?)",
                [(*place, value) for place, value in latest.items() if value is not None],
            )
            self._database.executemany(
                "DELETE FROM state WHERE name = ? AND key = ?",
                [place for place, value in latest.items() if value is None],
            )

    def close(self) -> None:
        self._database.close()
