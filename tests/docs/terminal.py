"""A pseudo-terminal with `sh` in it, for a test to type into and read from."""

import fcntl
import os
import re
import select
import signal
import struct
import subprocess
import termios
import time
from contextlib import suppress

PROMPT = re.compile(r"\$ |baton(?: \([^)]*\))?> ")
CTRL_C = "\x03"

# Only a failing test waits this long.
_PATIENCE_SECONDS = 60
_LOCAL_MODES = 3  # In the list that tcgetattr returns.


class Terminal:
    """Hands out what the screen shows a line at a time, leaving out lines that match `ignored`."""

    def __init__(self, directory, environment, ignored):
        self._ignored = ignored
        self._lines = []  # Whole, and not yet taken.
        self._last_line = b""  # Not ended yet, as a prompt is.
        self._master, slave = os.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("HHHH", 50, 200, 0, 0))
        modes = termios.tcgetattr(slave)
        # Ctrl-C is to discard no output, and to echo as a byte that is easy to drop.
        modes[_LOCAL_MODES] = modes[_LOCAL_MODES] & ~termios.ECHOCTL | termios.NOFLSH
        termios.tcsetattr(slave, termios.TCSANOW, modes)
        self._shell = subprocess.Popen(
            ["sh", "-i"], stdin=slave, stdout=slave, stderr=slave, cwd=directory,
            env={**environment, "PS1": "$ ", "TERM": "dumb"}, start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        os.close(slave)

    def close(self):
        """Kills the shell, and the command that it is running."""
        for group in {os.tcgetpgrp(self._master), self._shell.pid} - {0}:
            with suppress(ProcessLookupError):
                os.killpg(group, signal.SIGKILL)
        self._shell.wait()
        os.close(self._master)

    def prompt(self):
        """The prompt that the screen ends with, or None."""
        last = self._last_line.decode(errors="replace")
        return last if PROMPT.fullmatch(last) else None

    def unread_lines(self):
        while self._read(0):
            pass
        return list(self._lines)

    def next_line(self):
        """Waits for the next line and takes it. Returns None if a prompt comes instead."""
        self._await(lambda: self._lines or self.prompt())
        return self._lines.pop(0) if self._lines else None

    def enter(self, command):
        """Types a line at the prompt, and takes its echo."""
        prompt = self.prompt()
        if prompt != "$ ":
            # The line editor prints its prompt before it takes over the echoing.
            self._await(lambda: not termios.tcgetattr(self._master)[_LOCAL_MODES] & termios.ECHO)
        os.write(self._master, f"{command}\n".encode())
        self._await(lambda: self._lines)
        assert self._lines.pop(0) == prompt + command

    def interrupt(self):
        os.write(self._master, CTRL_C.encode())

    def _await(self, condition):
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not condition():
            if time.monotonic() > deadline:
                raise TimeoutError(f"nothing more came after {self._last_line!r}")
            self._read(0.01)

    def _read(self, seconds):
        if not select.select([self._master], [], [], seconds)[0]:
            return False
        arrived = os.read(self._master, 4096).translate(None, f"\r{CTRL_C}".encode())
        *whole, self._last_line = (self._last_line + arrived).split(b"\n")
        self._lines += [line for line in map(bytes.decode, whole) if not self._ignored.match(line)]
        return True
