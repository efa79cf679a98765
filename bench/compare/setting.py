"""Where and with what a run was made."""

import os
import platform
import re
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from processes import ROOT, Failure, find, number, run
from servers import POSTGRES_SETTINGS, VALKEY_SETTINGS


def _processor() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{len(os.sched_getaffinity(0))} × {model[1] if model else platform.machine()}"


def _disk() -> str:
    kind = run(find("findmnt"), "-no", "FSTYPE", "--target", tempfile.gettempdir()).split()[-1]
    return f"{kind}, WHERE A SYNC COSTS NOTHING" if kind in ("tmpfs", "ramfs") else kind


def _version(program: str | Path) -> str:
    return run(program, "--version").splitlines()[0]


def _library(name: str) -> str:
    return run(find("pkg-config"), "--modversion", name).strip()


def describe(programs: Path) -> dict[str, str]:
    memory_gib = number(r"MemTotal:\s+(\d+)", Path("/proc/meminfo").read_text()) / 2**20
    valkey_settings = ", ".join(f'{name} "{value}"' for name, value in VALKEY_SETTINGS.items())
    questions: dict[str, Callable[[], str]] = {
        "Date": lambda: time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime()),
        "Hardware": lambda: f"{_processor()}, {memory_gib:.0f} GiB",
        "File system": _disk,
        "System": lambda: f"{platform.freedesktop_os_release()['PRETTY_NAME']}, "
                          f"Linux {platform.release()}",
        "Load average before": lambda: f"{os.getloadavg()[0]:.2f}",
        "Baton": lambda: _version(programs / "baton-server"),
        "Commit": lambda: run(find("git"), "-C", ROOT, "describe", "--always", "--dirty").strip(),
        "PostgreSQL": lambda: f"{_version(find('postgres'))}; {', '.join(POSTGRES_SETTINGS)}",
        "Valkey": lambda: f"{_version(find('valkey-server', 'redis-server'))}; {valkey_settings}",
        "etcd": lambda: _version(find("etcd")),
        "RocksDB": lambda: _library("rocksdb"),
        "gRPC": lambda: _library("grpc++"),
    }
    setting = {}
    for name, ask in questions.items():
        try:
            setting[name] = ask()
        except (Failure, OSError):  # The rows that need it will say why.
            setting[name] = "unknown"
    return setting
