"""Baton and its peers, each on loopback with a directory of its own, and syncing every commit."""

import contextlib
import os
import re
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

BIN = Path(__file__).resolve().parents[3] / "build" / "bin"


class Failure(Exception):
    """A measurement could not be taken."""


def find(*names: str) -> str:
    """The first of these programs that is installed."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    path = os.pathsep.join([os.environ["PATH"], *map(str, debian)])
    for name in names:
        if found := shutil.which(name, path=path):
            return found
    raise Failure(f"{' or '.join(names)} is not on PATH")


def run(*command: object, user: str | None = None) -> str:
    words = [str(word) for word in command]
    done = subprocess.run(words, capture_output=True, text=True, user=user, cwd="/")
    if done.returncode != 0:
        raise Failure(f"{' '.join(words)} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def number(pattern: str, text: str) -> float:
    if match := re.search(pattern, text):
        return float(match[1])
    raise Failure(f"found no {pattern!r} in:\n{text}")


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


@contextlib.contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="baton-compare-") as name:
        yield Path(name)


class Server:
    """A process that has printed `ready`. Leaving the `with` block stops it."""

    def __init__(self, command: Sequence[object], port: int, ready: str,
                 user: str | None = None) -> None:
        self.port = port
        self._log = tempfile.NamedTemporaryFile()
        started = time.monotonic()
        self._process = subprocess.Popen([str(word) for word in command], stdout=self._log,
                                         stderr=self._log, user=user, cwd="/")
        while ready not in self.log():
            if self._process.poll() is not None:
                raise Failure(f"{command[0]} did not start:\n{self.log()}")
            time.sleep(0.01)
        self.start_seconds = time.monotonic() - started

    def __enter__(self) -> "Server":
        return self

    def __exit__(self, *_: object) -> None:
        self._process.terminate()
        self._process.wait()
        self._log.close()

    def log(self) -> str:
        return Path(self._log.name).read_text(errors="replace")

    def resident_bytes(self) -> float:
        status = Path(f"/proc/{self._process.pid}/status").read_text()
        return 1024 * number(r"VmRSS:\s+(\d+)", status)

    def context_switches(self) -> float:
        threads = Path(f"/proc/{self._process.pid}/task").glob("*/status")
        return sum(int(count) for status in threads
                   for count in re.findall(r"ctxt_switches:\s+(\d+)", status.read_text()))


def baton(directory: Path, *flags: str) -> Server:
    port = free_port()
    return Server([BIN / "baton-server", "--data-dir", directory, "--listen", f"127.0.0.1:{port}",
                   *flags], port, "listening on")


def postgres(directory: Path) -> Server:
    user = "nobody" if os.geteuid() == 0 else None  # It refuses to run as root.
    if user:
        shutil.chown(directory, user)
    run(find("initdb"), "--username=postgres", "--auth=trust", "--locale=C", "--no-sync",
        directory, user=user)
    port = free_port()
    settings = [f"port={port}", "listen_addresses=127.0.0.1", "unix_socket_directories=",
                "max_connections=1100", "shared_buffers=2GB", "max_wal_size=8GB",
                "log_min_error_statement=fatal", "log_min_messages=log"]
    return Server([find("postgres"), "-D", directory, *(f"--{one}" for one in settings)], port,
                  "ready to accept connections", user)


def valkey(directory: Path) -> Server:
    port = free_port()
    return Server([find("valkey-server", "redis-server"), "--bind", "127.0.0.1", "--port", port,
                   "--dir", directory, "--appendonly", "yes", "--appendfsync", "always",
                   "--save", "", "--enable-debug-command", "yes"], port,
                  "Ready to accept connections")
