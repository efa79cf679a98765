"""Whatever a Markdown file points to exists: links, their anchors, and paths in backticks."""

import os
import re
from pathlib import Path
from urllib.parse import unquote

import pytest

from pages import ROOT, anchors, line_number, prose

# Paths that are no part of the repository: what a build or a server makes.
GENERATED = re.compile(
    r"(build[^/]*|baton-data|tier|examples/node/(node_modules|generated|dist))(/|$)")

# These only look like sources: a key of the load generator, and a file in a data directory.
LOOKALIKES = {"bench/hot", "wal/allocating"}

SOURCE_SUFFIXES = {".cc", ".h", ".py", ".proto", ".cmake", ".md"}


def markdown_files():
    for folder, subfolders, files in os.walk(ROOT):
        here = Path(folder).relative_to(ROOT)
        subfolders[:] = [name for name in subfolders
                         if not name.startswith(".") and not GENERATED.match(str(here / name))]
        yield from (str(here / name) for name in files if name.endswith(".md"))


def broken_links(page):
    text = re.sub(r"`[^`\n]*`", "code", prose(page.read_text()))
    for link in re.finditer(r"\]\(([^)\s]+)[^)]*\)|^\[[^\]]+\]: +(\S+)", text, re.MULTILINE):
        target = link[1] or link[2]
        if re.match(r"[a-z]+:", target):
            continue
        path, _, anchor = unquote(target).partition("#")
        file = page.parent / path if path else page
        if not file.exists():
            yield f"line {line_number(text, link.start())}: no file for {target}"
        elif anchor and file.suffix == ".md" and anchor not in anchors(file.read_text()):
            yield f"line {line_number(text, link.start())}: no heading for {target}"


def is_source_path(word):
    """Tells `txn/lock/` from a key such as `stock/42`, or a prefix such as `order/`."""
    if not re.fullmatch(r"[\w.][\w.*{},-]*/[\w.*{},/-]*", word) or word.startswith("./"):
        return False
    if GENERATED.match(word) or word in LOOKALIKES:
        return False
    return (ROOT / word.split("/")[0]).is_dir() or Path(word).suffix in SOURCE_SUFFIXES


def expand(path):
    """Turns `log.{h,cc}` into both names."""
    if braces := re.search(r"\{(.*?)\}", path):
        return [name for choice in braces[1].split(",")
                for name in expand(path.replace(braces[0], choice, 1))]
    return [path]


def exists(path, page):
    """A path starts at the root or at the page. `wal/log` stands for `wal/log.h` and its kin."""
    patterns = [path] if path.endswith("/") else [path, f"{path}.*"]
    return any(any(start.glob(pattern)) for start in (ROOT, page.parent) for pattern in patterns)


def missing_paths(page):
    text = prose(page.read_text())
    for span in re.finditer(r"`([^`]+)`", text):
        for word in filter(is_source_path, span[1].split()):
            if not all(exists(path, page) for path in expand(word)):
                yield f"line {line_number(text, span.start())}: no {word}"


@pytest.mark.parametrize("page", sorted(markdown_files()))
def test_links_resolve(page):
    broken = list(broken_links(ROOT / page))
    assert not broken, "\n".join(broken)


@pytest.mark.parametrize("page", sorted(markdown_files()))
def test_source_paths_exist(page):
    missing = list(missing_paths(ROOT / page))
    assert not missing, "\n".join(missing)


def test_only_broken_links_are_reported(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# The `log`, again\n"
                    "[a](#the-log-again) [b](page.md) [c](https://example.com/#x) `f[0](x)`\n"
                    "```sh\n# Comment\n[d](unread.md)\n```\n"
                    "[e](#comment) [f](gone.md)\n")
    assert list(broken_links(page)) == ["line 7: no heading for #comment",
                                        "line 7: no file for gone.md"]


def test_only_missing_paths_are_reported(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("`tests/docs/` `tests/docs/pages` `tests/*/{pages,terminal}.py` `stock/42`\n"
                    "`tests/gone/` `python3 gone/file.py` `tests/docs/pages.{py,h}`\n")
    assert list(missing_paths(page)) == [
        "line 2: no tests/gone/", "line 2: no gone/file.py", "line 2: no tests/docs/pages.{py,h}"]
