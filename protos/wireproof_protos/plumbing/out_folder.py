"""A folder that wireproof writes to, and in which it removes or replaces only its own files, as it left them."""

import contextlib
import hashlib
import itertools
import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from wireproof_protos.errors import InputError
from wireproof_protos.plumbing.atomic import replacing, write_atomically
from wireproof_protos.plumbing.unrecorded import archive, recognised

RECORD = ".wireproof-files"
"""The SHA-256 and the name of each file that wireproof wrote, as sha256sum prints them."""


@dataclass(frozen=True)
class OutFolder:
    path: Path
    flag: str = "--out"
    """The option that chose it."""

    def is_ours(self, name: str) -> bool:
        file = self.path / name
        return file.is_file() and not file.is_symlink() and _entry(file, name) in self._record()

    def may_write(self, name: str) -> bool:
        return not os.path.lexists(self.path / name) or self.is_ours(name)

    def free_name(self, name: str) -> str:
        """This one or, if a user's file has it, the same with a number."""
        numbered = (str(Path(name).with_stem(f"{Path(name).stem}-{number}")) for number in itertools.count(2))
        return next(filter(self.may_write, itertools.chain([name], numbered)))

    def clear(self, *patterns: str, spare: Path | None = None) -> None:
        """Removes our files that match, so that an earlier run's results cannot pass for the next one's."""
        with self._reporting():
            names = self._matching(patterns)
            self._adopt(names)
            for name in filter(self.is_ours, names):
                if not (spare and (self.path / name).resolve() == spare.resolve()):
                    (self.path / name).unlink()
            self._forget([entry for entry in self._record() if not (self.path / _name_in(entry)).exists()])

    def reserve(self, *names: str) -> None:
        """Before the work: raises InputError if one of these could not be written after it."""
        with self._reporting():
            self.path.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self.path).close()
            self._adopt(names)
            for name in names:
                self._require_free(name)

    def write(self, files: Mapping[str, str | bytes]) -> None:
        self.reserve(*files)
        for name, content in files.items():
            with self._reporting(), self._drafting(name) as draft:
                draft.write_bytes(content.encode(errors="backslashreplace") if isinstance(content, str) else content)

    @contextlib.contextmanager
    def streaming(self, name: str) -> Iterator[TextIO]:
        """The file appears when the block ends without an exception."""
        self.reserve(name)
        with contextlib.ExitStack() as stack:
            with self._reporting():
                draft = stack.enter_context(self._drafting(name))
                file = stack.enter_context(draft.open("w", encoding="utf-8", errors="backslashreplace"))
            yield file
            with self._reporting():
                stack.close()

    @contextlib.contextmanager
    def _drafting(self, name: str) -> Iterator[Path]:
        earlier = [entry for entry in self._record() if _name_in(entry) == name]
        with replacing(self.path / name) as draft:
            yield draft
            self._require_free(name)
            # Recorded first, so that a crash in between disowns neither version.
            self._remember([entry := _entry(draft, name)])
        self._forget([each for each in earlier if each != entry])

    def _require_free(self, name: str) -> None:
        if not self.may_write(name):
            raise InputError(
                f"{self.path / name}: wireproof did not write this, or it was changed since, so it is left as it is. "
                f"Move it away, or choose another {self.flag}."
            )

    def _adopt(self, names: Sequence[str]) -> None:
        """Nothing shows whether a report without a record was changed, so it becomes ours once a copy is safe."""
        recorded = set(map(_name_in, self._record()))
        found = [each for name in names if name not in recorded for each in recognised(self.path, name)]
        if found := [name for name in found if name not in recorded]:
            archive(self.path, found)
            self._remember([_entry(self.path / name, name) for name in found])

    def _matching(self, patterns: Sequence[str]) -> list[str]:
        return [str(file.relative_to(self.path)) for pattern in patterns for file in self.path.glob(pattern)]

    def _record(self) -> list[str]:
        with contextlib.suppress(FileNotFoundError):
            return (self.path / RECORD).read_text(encoding="utf-8", errors="replace").splitlines()
        return []

    def _remember(self, entries: list[str]) -> None:
        with (self.path / RECORD).open("a", encoding="utf-8") as record:
            record.writelines(f"{entry}\n" for entry in entries)

    def _forget(self, entries: list[str]) -> None:
        if not entries:
            return
        if kept := dict.fromkeys(entry for entry in self._record() if entry not in entries):
            write_atomically(self.path / RECORD, "".join(f"{entry}\n" for entry in kept))
        else:
            (self.path / RECORD).unlink(missing_ok=True)

    @contextlib.contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            problem = f"cannot write there: {error.strerror}"
            raise InputError(f"{self.path}: {problem}. Choose another {self.flag}.") from None


def write_own(path: Path, content: str | bytes, flag: str = "--out") -> None:
    """One file, wherever the user wants it."""
    OutFolder(path.parent, flag).write({path.name: content})


def _entry(file: Path, name: str) -> str:
    with file.open("rb") as content:
        return f"{hashlib.file_digest(content, 'sha256').hexdigest()}  {name}"


def _name_in(entry: str) -> str:
    return entry.partition("  ")[2]
