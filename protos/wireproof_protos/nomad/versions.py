"""Versions as Nomad reads them, which is more loosely than SemVer."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

API_VERSION = "v0.1.0"
"""The only plugin API that Nomad has, for drivers and devices alike."""

_IDENTIFIERS = r"[0-9A-Za-z~-]+(?:\.[0-9A-Za-z~-]+)*"
_GRAMMAR = re.compile(
    rf"v?(?P<numbers>[0-9]+(?:\.[0-9]+)*)(?:(?=[A-Za-z~-])(?P<prerelease>{_IDENTIFIERS}))?(?:\+{_IDENTIFIERS})?"
)
_LARGEST = str(2**63 - 1)


@dataclass(frozen=True)
class Version:
    """Two spellings of one version are equal."""

    numbers: tuple[int, ...]
    """Without trailing zeros."""
    prerelease: str = ""


def parse_version(text: str) -> Version | None:
    if not (match := _GRAMMAR.fullmatch(text)):
        return None
    digits = [number.lstrip("0") for number in match["numbers"].split(".")]
    if any((len(number), number) > (len(_LARGEST), _LARGEST) for number in digits):
        return None
    while digits and not digits[-1]:
        digits.pop()
    prerelease = match["prerelease"] or ""
    return Version(tuple(int(number or 0) for number in digits), prerelease.removeprefix("-") or prerelease)


def negotiate(offered: Iterable[str], known: Iterable[str] = (API_VERSION,)) -> str | None:
    """The highest of the host's `known` versions that the plugin offers, in the plugin's spelling."""
    wanted = {parse_version(text) for text in known}
    common = [(version, text) for text in offered if (version := parse_version(text)) and version in wanted]
    if not common:
        return None
    return max(common, key=lambda pair: (pair[0].numbers, not pair[0].prerelease, pair[0].prerelease))[1]
