"""Types the tutorial's console blocks into real terminals, and expects the output that it shows.

A block's first line, such as `# Terminal A`, names its terminal. A line with a prompt is typed,
`^C` is Ctrl-C, and any other line is output. A command is expected to return to a prompt, unless
the next block of its terminal starts with `^C` or with more output. In that case it must still be
running, and silent, whenever something is typed elsewhere.
"""

import os
import re
import socket
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from pages import ROOT, code_blocks
from terminal import PROMPT, Terminal

PROGRAMS = Path(os.environ.get("BATON_TEST_PROGRAMS", ROOT / "build/bin")).resolve()
TUTORIAL = (ROOT / "docs/tutorial.md").read_text()

# Lines that the server logs only if something is slow, as anything may be on a busy machine.
SLOWNESS = re.compile(r"\S+Z (warning |info (the disk answers again|.* so far$))")

# All that may differ between the page and the screen.
VARIABLE = [
    (r"\bversion \d+", "version N"),
    (r"\bBaton \d+\.\d+\.\d+", "Baton N"),
    (r"\b127\.0\.0\.1:\d+", "127.0.0.1:PORT"),
    (r"^\d{4}-\d\d-\d\dT[\d:.]+Z", "TIME"),
    # With the padding after it, and that of the column of `locks` whose width it sets.
    (r"\b(\d+m )?\d+(\.\d+)?m?s\b *", "DURATION "),
    (r"\bAGE +", "AGE "),
]


class PageIsWrong(AssertionError):
    def __init__(self, line_number, problem):
        super().__init__(f"docs/tutorial.md:{line_number}: {problem}")


@dataclass
class Step:
    terminal: str
    line_number: int
    prompt: str | None = None  # None if the step goes on with a command that is running.
    typed: str | None = None
    output: list[tuple[int, str]] = field(default_factory=list)


def parse(page):
    steps = []
    for (number, title), *lines in code_blocks(page, "console"):
        if not title.startswith("# "):
            raise PageIsWrong(number, "a console block must start by naming its terminal")
        name = title.removeprefix("# ")
        for index, (number, line) in enumerate(lines):
            if prompt := PROMPT.match(line):
                steps.append(Step(name, number, prompt[0], line[prompt.end():]))
            elif line == "^C":
                steps.append(Step(name, number, typed=line))
            elif index == 0:
                steps.append(Step(name, number, output=[(number, line)]))
            else:
                steps[-1].output.append((number, line))
    return steps


def masked(line):
    for pattern, placeholder in VARIABLE:
        line = re.sub(pattern, placeholder, line)
    return line


def expect_line(terminal, number, expected):
    """With `expected` None, expects a prompt."""
    wanted = "a prompt" if expected is None else repr(expected)
    try:
        actual = terminal.next_line()
    except TimeoutError as silence:
        raise PageIsWrong(number, f"expected {wanted}, but {silence}") from None
    if (actual and masked(actual)) != (expected and masked(expected)):
        raise PageIsWrong(number, f"expected {wanted}, got {actual or terminal.prompt()!r}")


def expect_still_waiting(terminal, name, number):
    if shown := terminal.unread_lines() or terminal.prompt():
        raise PageIsWrong(number, f"{name} should still be waiting, but shows {shown!r}")


def play(steps, terminals):
    running = set()
    for index, step in enumerate(steps):
        terminal = terminals[step.terminal]
        if step.typed is not None:
            for name in running:
                expect_still_waiting(terminals[name], name, step.line_number)
        if step.prompt:
            expect_line(terminal, step.line_number, None)
            if terminal.prompt() != step.prompt:
                raise PageIsWrong(step.line_number, f"the prompt is {terminal.prompt()!r}")
            terminal.enter(step.typed)
        elif step.typed:
            terminal.interrupt()
        for number, line in step.output:
            expect_line(terminal, number, line)

        later = [other for other in steps[index + 1:] if other.terminal == step.terminal]
        if later and not later[0].prompt:
            running.add(step.terminal)
        else:
            running.discard(step.terminal)
            expect_line(terminal, step.line_number, None)


def follow(page, directory):
    """Follows the page in a directory that, like the repository's root, has `build/bin`."""
    (directory / "build").mkdir()
    (directory / "build/bin").symlink_to(PROGRAMS)
    steps = parse(page)
    with ExitStack() as stack:
        # Bound but never listening, this keeps the port from other tests while the server is down.
        reservation = stack.enter_context(socket.socket())
        reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reservation.bind(("127.0.0.1", 0))
        address = "127.0.0.1:%d" % reservation.getsockname()[1]
        environment = {"PATH": os.defpath, "HOME": str(directory), "LANG": "C.UTF-8",
                       "BATON_LISTEN": address, "BATON_ADDRESS": address}
        play(steps, {
            name: stack.enter_context(closing(Terminal(directory, environment, SLOWNESS)))
            for name in {step.terminal for step in steps}
        })


def test_the_tutorial_shows_what_really_happens(tmp_path):
    assert "(waiting for the lock" in TUTORIAL and "\nCONFLICT: " in TUTORIAL
    follow(TUTORIAL, tmp_path)


@pytest.mark.parametrize("right, wrong, complaint", [
    pytest.param("savings   30\n", "savings   31\n", "expected '.*31', got '.*30'", id="value"),
    pytest.param("(absent)\n", "", r"expected a prompt, got '\(absent\)'", id="line left out"),
    pytest.param("(absent)\n", "(absent)\nOK\n", "expected 'OK', got 'baton> '", id="extra line"),
    pytest.param("baton (txn)> get", "baton> get", "the prompt is", id="prompt"),
    pytest.param("42 for update\n8\n", "42\n8\n", r"expected '\(waiting.*got '8'", id="no wait"),
    pytest.param("42 for update\n(waiting", "42 for update\n8\n(waiting",
                 r"expected '8', got '\(waiting", id="answer before the wait"),
])
def test_a_wrong_page_fails(tmp_path, right, wrong, complaint):
    assert right in TUTORIAL
    with pytest.raises(PageIsWrong, match=complaint):
        follow(TUTORIAL.replace(right, wrong, 1), tmp_path)
