"""Finding, running and watching programs."""

import os
import pwd
import re
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PATIENCE_SECONDS = 900  # For any one step that is not a measurement.


class Failure(Exception):
    """A measurement could not be taken."""


def find(*names: str) -> str:
    """The first of these programs that is on PATH, or where Debian keeps PostgreSQL's."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    path = os.pathsep.join([os.environ["PATH"], *map(str, debian)])
    for name in names:
        if found := shutil.which(name, path=path):
            return found
    raise Failure(f"{' or '.join(names)} is not on PATH")


def number(pattern: str, text: str) -> float:
    if match := re.search(pattern, text, re.MULTILINE):
        return float(match[1])
    raise Failure(f"found no {pattern!r} in:\n{text[-2000:]}")


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


class Process:
    """A child whose output is kept. It gets `ending` after the `with` block, or if we die."""

    def __init__(self, command: Sequence[object], user: str | None = None,
                 ending: signal.Signals = signal.SIGKILL) -> None:
        words = [str(word) for word in command]
        self.name = Path(words[0]).name
        self._ending = ending
        self._out = tempfile.NamedTemporaryFile()
        self._err = tempfile.NamedTemporaryFile()
        # These would change the programs' settings behind the report's back, or their targets.
        environment = {name: value for name, value in os.environ.items()
                       if not re.match("BATON_|PG|ETCD|REDIS|VALKEY|(?i:.*_proxy$)", name)}
        self.started = time.monotonic()
        try:
            # In a session of its own, so that a Ctrl-C reaches only us, and we end it in order.
            self._child = subprocess.Popen(
                ["setpriv", "--pdeathsig", ending.name, "--", *words],
                stdin=subprocess.DEVNULL, stdout=self._out, stderr=self._err, cwd="/",
                env=environment | {"LC_ALL": "C"}, start_new_session=True, user=user,
                group=pwd.getpwnam(user).pw_gid if user else None,
                extra_groups=[] if user else None)
        except OSError as failure:
            self._close()
            raise Failure(f"could not run {words[0]}: {failure}") from None

    def __enter__(self) -> "Process":
        return self

    def __exit__(self, *_: object) -> None:
        self.send(self._ending)
        self._child.wait()
        self._close()

    def _close(self) -> None:
        self._out.close()
        self._err.close()

    def send(self, number: signal.Signals) -> None:
        self._child.send_signal(number)

    def out(self) -> str:
        return Path(self._out.name).read_text(errors="replace")

    def log(self) -> str:
        return self.out() + Path(self._err.name).read_text(errors="replace")

    def failure(self, what: str) -> Failure:
        return Failure(f"{self.name} {what}:\n{self.log()[-2000:].strip()}")

    def ended(self, within: float = 0) -> bool:
        try:
            self._child.wait(within)
        except subprocess.TimeoutExpired:
            return False
        return True

    def succeeded(self) -> bool:
        return self._child.poll() == 0

    def await_line(self, text: str) -> None:
        while text not in self.log():
            if self.ended(0.01) or time.monotonic() > self.started + PATIENCE_SECONDS:
                raise self.failure(f"never said {text!r}")

    def finish(self, within: float = PATIENCE_SECONDS) -> str:
        """Its standard output, once it has succeeded."""
        if not self.ended(within):
            raise self.failure(f"did not end within {within:g} s")
        if self._child.returncode != 0:
            raise self.failure(f"ended with status {self._child.returncode}")
        return self.out()

    def _proc(self, name: str) -> Path:
        if self.ended():
            raise self.failure("has ended")
        return Path(f"/proc/{self._child.pid}/{name}")

    def resident_bytes(self) -> float:
        return 1024 * number(r"VmRSS:\s+(\d+)", self._proc("status").read_text())

    def context_switches(self) -> int:
        total = 0
        for status in self._proc("task").glob("*/status"):
            try:
                total += sum(map(int, re.findall(r"ctxt_switches:\s+(\d+)", status.read_text())))
            except (FileNotFoundError, ProcessLookupError):
                continue  # The thread has just ended.
        return total

    def processor_seconds(self) -> float:
        fields = self._proc("stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def settle(self) -> None:
        """Waits until it has done its background work."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            before = self.processor_seconds()
            time.sleep(0.3)
            if self.processor_seconds() - before < 0.025:
                return
        raise self.failure("never came to rest")


def run(*command: object, user: str | None = None, seconds: float = 0) -> str:
    """The output of a program that is expected to take `seconds`."""
    with Process(command, user) as process:
        return process.finish(seconds + PATIENCE_SECONDS)
