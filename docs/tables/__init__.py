"""The manual's generated tables, in Markdown."""

from collections.abc import Iterable, Sequence


def markdown_table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    heading = f"| {' | '.join(columns)} |\n{'|---' * len(columns)}|\n"
    return heading + "".join(f"| {' | '.join(map(_cell, row))} |\n" for row in rows)


def _cell(text: str) -> str:
    return " ".join(text.split()).replace("|", r"\|")


def as_text(sentence: str) -> str:
    """For words from the code, in which `*` and `<` are no markup."""
    parts = sentence.split("`")
    parts[::2] = [part.replace("<", "&lt;").replace("*", r"\*") for part in parts[::2]]
    return "`".join(parts)


def code(names: Iterable[object]) -> str:
    return ", ".join(f"`{name}`" for name in names)
