"""An MkDocs hook that gives a page under repository/ to each file or folder outside docs/ that the manual links to.

So the same relative links work on GitHub and in the site, and MkDocs checks them all.
"""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

DOCS = Path(__file__).resolve().parents[1]
ROOT = DOCS.parent
MOUNT = "repository"

_LINK = re.compile(r"(?<=\]\()(?![a-z]+:)[^)#\s]+")
_AS_THEY_ARE = (".md", ".html", ".png", ".svg")


def on_files(files: Files, config: MkDocsConfig) -> Files:
    waiting, seen = [*DOCS.rglob("*.md"), *ROOT.glob("*.md")], set()
    while waiting:
        if (path := waiting.pop()) in seen:
            continue
        seen.add(path)
        if not path.is_relative_to(DOCS):
            files.append(File.generated(config, _address(path), content=_content(path)))
        if path.suffix == ".md":
            waiting += filter(None, (_target(path, link) for link in _LINK.findall(path.read_text(encoding="utf-8"))))
        elif path.is_dir():
            waiting += _listed(path)
    return files


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    here = Path(page.file.src_uri)
    source = ROOT / here.relative_to(MOUNT) if here.is_relative_to(MOUNT) else DOCS / here

    def relocated(link: re.Match[str]) -> str:
        # MkDocs reports a link that leads nowhere.
        target = _target(source, link[0])
        return os.path.relpath(_address(target), here.parent) if target else link[0]

    return _LINK.sub(relocated, markdown) if source.exists() else markdown


def _target(page: Path, link: str) -> Path | None:
    path = (page.parent / link).resolve()
    path = path / "README.md" if (path / "README.md").exists() else path
    return path if path.exists() and path.is_relative_to(ROOT) else None


def _address(path: Path) -> str:
    if path.is_relative_to(DOCS):
        return str(path.relative_to(DOCS))
    # MkDocs would write matrix.md and matrix.html to one place.
    suffix = {".html": ".html", ".md": "", ".png": "", ".svg": ""}.get(path.suffix, ".md")
    return f"{MOUNT}/{path.relative_to(ROOT)}{suffix}"


def _content(path: Path) -> bytes:
    if path.suffix in _AS_THEY_ARE:
        return path.read_bytes()
    if path.is_dir():
        body = "".join(f"- [{each.name}]({path.name}/{Path(_address(each)).name})\n" for each in _listed(path))
    else:
        body = f"`````{path.suffix[1:]}\n{path.read_text(encoding='utf-8')}`````"
    return f"---\nsearch: {{exclude: true}}\n---\n# `{path.relative_to(ROOT)}`\n\n{body}\n".encode()


def _listed(folder: Path) -> Iterator[Path]:
    return (each for each in sorted(folder.iterdir()) if each.is_file() and not each.name.startswith("."))
