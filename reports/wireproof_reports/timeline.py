"""What happened to several things over the steps of a run, for a suite that follows something through time."""

from collections.abc import Callable
from enum import StrEnum
from typing import Self

from pydantic import BaseModel, ConfigDict


class State(StrEnum):
    ABSENT = "absent"
    CREATED = "created"
    WAITING = "waiting"
    READY = "ready"
    REFUSED = "refused"
    DELETED = "deleted"


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)


class Track(_Part):
    name: str
    detail: str = ""


class Moment(_Part):
    title: str
    states: list[State]
    """One for each track."""
    failed: list[str] = []
    """The requirements that were seen to fail here."""


class Chapter(_Part):
    title: str
    moments: list[Moment]


class Timeline(_Part):
    title: str
    case: str = ""
    tracks: list[Track]
    chapters: list[Chapter]

    @property
    def failed(self) -> bool:
        return any(moment.failed for chapter in self.chapters for moment in chapter.moments)

    def reworded(self, change: Callable[[str], str]) -> Self:
        tracks = [Track(name=change(track.name), detail=change(track.detail)) for track in self.tracks]
        chapters = [
            Chapter(title=change(c.title), moments=[m.model_copy(update={"title": change(m.title)}) for m in c.moments])
            for c in self.chapters
        ]
        return self.model_copy(update={"title": change(self.title), "tracks": tracks, "chapters": chapters})
