"""Each tutorial, followed word for word in an empty folder with nothing but an installed wireproof."""

import pytest

from interop.checking import ROOT
from interop.packaging.following import follow
from interop.packaging.installs import INSTALLED

PAGES = {path.stem: path.read_text() for path in sorted(ROOT.glob("docs/tutorials/*.md"))}


@pytest.mark.parametrize(("name", "source"), [*((name, "from-wheel") for name in PAGES), ("compositions", "from-git")])
def test_a_tutorial_does_what_it_says(name, source, tmp_path):
    steps = follow(PAGES[name], INSTALLED.folder / source, tmp_path)

    assert any(step.shown for step in steps)
    for step in steps:
        assert step.departures() == [], f"{step.commands}\n{step.output}"


def test_a_page_that_is_wrong_is_found_out(tmp_path):
    page = """
Save this as `a/b.txt`:

```csv
one
two
```

Change `a/b.txt`:

```diff
 one
-two
+three
```

```sh
cat a/b.txt    # exits with 1
```

```text
one
two
t...e
one
```
"""

    [step] = follow(page, INSTALLED.folder / "from-wheel", tmp_path)

    assert step.departures() == ["it exited with 0", "it did not print: two", "it did not print: one"]
