"""Reads the repository's Markdown, as far as the tests of the manual need to."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

_FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)


def line_number(text, offset):
    return text.count("\n", 0, offset) + 1


def code_blocks(text, language):
    """Yields each fenced block of that language, as a list of (line number, line)."""
    for block in _FENCED.finditer(text):
        if block[1] == language:
            yield list(enumerate(block[2].splitlines(), line_number(text, block.start(2))))


def prose(text):
    """The text with its fenced blocks blanked, so that lines keep their numbers."""
    return _FENCED.sub(lambda block: "\n" * block[0].count("\n"), text)


def anchors(text):
    """The anchors that GitHub gives the headings. A repeated heading gets -1, -2 and so on."""
    found = set()
    for heading in re.findall(r"^#+ +(.*?) *$", prose(text), re.MULTILINE):
        title = re.sub(r"\[(.*?)\]\(.*?\)", r"\1", heading)
        anchor = stem = re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-")
        repeats = 0
        while anchor in found:
            repeats += 1
            anchor = f"{stem}-{repeats}"
        found.add(anchor)
    return found


def table(text, heading):
    """The rows of the first table under a heading, each a list of cells without backticks."""
    section = text.split(f"# {heading}\n", 1)[1]
    rows = re.search(r"(^\|.*\n)+", section, re.MULTILINE)[0].splitlines()[2:]
    return [[cell.strip() for cell in row.replace("`", "").split("|")[1:-1]] for row in rows]
