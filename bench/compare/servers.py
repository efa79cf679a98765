"""Baton and its peers, each on loopback with a directory of its own, and syncing every commit."""

import contextlib
import os
import shutil
import signal
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from processes import Process, find, free_port, run

# All else is at its default, which for PostgreSQL and etcd is to sync every commit.
POSTGRES_SETTINGS = ("max_connections=1100", "shared_buffers=2GB", "max_wal_size=8GB",
                     "log_min_error_statement=fatal", "log_min_messages=log")
VALKEY_SETTINGS = {"appendonly": "yes", "appendfsync": "always", "save": "", "tcp-backlog": "4096"}


@dataclass(frozen=True)
class Server:
    process: Process
    port: int

    @property
    def address(self) -> str:
        return f"127.0.0.1:{self.port}"


@contextlib.contextmanager
def _serving(command: Sequence[object], port: int, ready: str, user: str | None = None,
             ending: signal.Signals = signal.SIGKILL) -> Iterator[Server]:
    with Process(command, user, ending) as process:
        process.await_line(ready)
        yield Server(process, port)


Serving = contextlib.AbstractContextManager[Server]


def baton(programs: Path, directory: Path, *flags: str) -> Serving:
    port = free_port()
    return _serving([programs / "baton-server", "--data-dir", directory, "--listen",
                     f"127.0.0.1:{port}", *flags], port, "is listening on")


def baton_as_etcd(programs: Path, directory: Path) -> Serving:
    """The server's address is that of etcd's API."""
    port = free_port()
    return _serving([programs / "baton-server", "--data-dir", directory, "--listen", "127.0.0.1:0",
                     "--etcd-listen", f"127.0.0.1:{port}"], port, "is listening on")


def echo(programs: Path, directory: Path) -> Serving:
    port = free_port()
    return _serving([programs / "echo-bench", "serve", "--port", port, "--log-dir", directory],
                    port, "listening on")


def _postgres_user(directory: Path) -> str | None:
    """Also gives that user the directory."""
    user = "nobody" if os.geteuid() == 0 else None  # It refuses to run as root.
    if user:
        shutil.chown(directory, user)
    return user


def _postgres(directory: Path, user: str | None, ready: str, *more: str) -> Serving:
    port = free_port()
    settings = [f"port={port}", "listen_addresses=127.0.0.1", "unix_socket_directories=",
                *POSTGRES_SETTINGS, *more]
    # SIGKILL would leave its children and its shared memory behind.
    return _serving([find("postgres"), "-D", directory, *(f"--{one}" for one in settings)], port,
                    ready, user, signal.SIGQUIT)


def postgres(directory: Path, *settings: str) -> Serving:
    user = _postgres_user(directory)
    run(find("initdb"), "--username=postgres", "--auth=trust", "--locale=C", directory, user=user)
    return _postgres(directory, user, "ready to accept connections", *settings)


def postgres_standby(directory: Path, primary: Server) -> Serving:
    user = _postgres_user(directory)
    run(find("pg_basebackup"), "-h", "127.0.0.1", "-p", primary.port, "-U", "postgres", "-D",
        directory, "--write-recovery-conf", "--checkpoint=fast", user=user)
    return _postgres(directory, user, "started streaming WAL")


def valkey(directory: Path) -> Serving:
    port = free_port()
    settings = VALKEY_SETTINGS | {"bind": "127.0.0.1", "port": str(port), "dir": str(directory),
                                  "enable-debug-command": "yes"}
    flags = [word for name, value in settings.items() for word in (f"--{name}", value)]
    return _serving([find("valkey-server", "redis-server"), *flags], port,
                    "Ready to accept connections", ending=signal.SIGTERM)


def etcd(directory: Path) -> Serving:
    port = free_port()
    clients, peers = f"http://127.0.0.1:{port}", f"http://127.0.0.1:{free_port()}"
    return _serving([find("etcd"), "--data-dir", directory, "--listen-client-urls", clients,
                     "--advertise-client-urls", clients, "--listen-peer-urls", peers,
                     "--initial-advertise-peer-urls", peers, "--initial-cluster",
                     f"default={peers}"], port, "ready to serve client requests")
