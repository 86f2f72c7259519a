"""Puts a defect's class in place of the part that it derives from."""

from typing import TypeVar

Part = TypeVar("Part")


def part(sound: type[Part], variant: type | None) -> type[Part]:
    return variant if variant and issubclass(variant, sound) else sound
