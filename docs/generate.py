"""Rewrites the manual's generated tables from the code. With --check, it only names the pages that are stale.

Each table stands between a comment that says what it lists, such as `<!-- keys of prophet -->`, and `<!-- end -->`.
"""

import re
import sys
from collections.abc import Callable
from pathlib import Path

from tables import commands, requirements, simulator

_MAKERS: dict[str, Callable[[str, str], str]] = {
    "requirements": requirements.table,
    "options": commands.sections,
    "keys": simulator.keys,
    "kinds": simulator.kinds,
    "figures": simulator.figures,
    "invariants": simulator.invariants,
    "defects": simulator.defects,
    "scenarios": simulator.scenarios,
}
"""Each gets the subject that the comment names, and the text that stands there now."""

_GENERATED = re.compile(rf"(<!-- ({'|'.join(_MAKERS)}) of ([\w -]+) -->\n)(.*?)(<!-- end -->)", re.DOTALL)


def with_current_tables(page: str) -> str:
    return _GENERATED.sub(lambda found: f"{found[1]}\n{_MAKERS[found[2]](found[3], found[4])}\n{found[5]}", page)


def main() -> None:
    problems = []
    for path in sorted(Path(__file__).parent.rglob("*.md")):
        text = path.read_text(encoding="utf-8")
        current = with_current_tables(text)
        if current != text and "--check" in sys.argv:
            problems.append(f"{path} is stale. Run `python docs/generate.py`.")
        elif current != text:
            path.write_text(current, encoding="utf-8")
        if simulator.UNEXPLAINED in current:
            problems.append(f"{path}: write what the new rows mean, in place of {simulator.UNEXPLAINED}.")
    sys.exit("\n".join(problems) or None)


if __name__ == "__main__":
    main()
