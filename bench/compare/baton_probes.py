"""Measurements of Baton: over the network, embedded beside RocksDB, and at a restart."""

import json
import os
import signal
import time
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import servers
from lab import WARMUP_SECONDS, Figures, Lab, Probe, scratch
from processes import Failure, Process, run
from servers import Server

MIB = 1 << 20
SHARED_CONNECTIONS = 2  # The library's default.
# Twice --checkpoint-after. Below it, each checkpoint has ended before the next was due.
TIER_LAG_MIB_MAX = 512
AGO_SECONDS = 60  # How far back `past-read` reads, unless the hold is shorter.


def figures_of(output: str) -> Figures:
    """From baton-bench's JSON."""
    report: dict[str, Any] = json.loads(output)
    figures = {name: float(value) for name, value in report.items() if type(value) in (int, float)}
    figures["rate"] = figures.pop("commits_per_s")
    if figures["rate"] == 0:
        raise Failure("nothing committed in the measured window")
    figures["p99_over_p50"] = figures["p99_us"] / figures["p50_us"]
    figures["retries_a_commit"] = figures["retries"] / figures["commits"]
    if "open_snapshot" in report:
        figures["snapshots_lost"] = float(report["open_snapshot"] != "held")
    if "replaced_reads" in report:
        figures["replaced_share"] = figures["replaced_reads"] / figures["commits"]
    return figures


def late_growth(samples: Sequence[float]) -> float | None:
    """The peak of the last third over that of the middle third, if there are samples for both."""
    third = len(samples) // 3
    return max(samples[-third:]) / max(samples[-2 * third:-third]) if third else None


def bench_command(lab: Lab, seconds: float, *arguments: object,
                  warmup: float = WARMUP_SECONDS) -> list[object]:
    return [lab.programs / "baton-bench", *arguments, "--json", "--seconds", seconds, "--warmup",
            warmup]


def status(lab: Lab, server: Server) -> dict[str, Any]:
    figures: dict[str, Any] = json.loads(
        run(lab.programs / "baton", "--address", server.address, "--json", "status"))
    return figures


def _load(lab: Lab, server: Server, workload: str, keys: int) -> None:
    run(*bench_command(lab, 0.001, workload, "--keys", keys, "--address", server.address))
    server.process.settle()
    os.sync()


def _loaded_server(lab: Lab, workload: str, keys: int) -> Server:
    server = lab.enter_context(servers.baton(lab.programs, lab.enter_context(scratch())))
    _load(lab, server, workload, keys)
    return server


@dataclass(frozen=True)
class Baton(Probe):
    workload: str
    clients: int
    connections: int = SHARED_CONNECTIONS
    more: str = ""   # For baton-bench.
    flags: str = ""  # For the server.
    held: bool = False
    keys: int = 0    # If not 0, loaded once into a server that all rounds use.

    def _arguments(self) -> list[str]:
        keys = f"--keys {self.keys} --loaded" if self.keys else ""
        return (f"{self.workload} --clients {self.clients} --connections {self.connections} "
                f"{keys} {self.more}").split()

    def label(self) -> str:
        return (" ".join(["baton-bench", *self._arguments()]) + ", held" * self.held +
                (f", server {self.flags}" if self.flags else ""))

    def subject(self) -> Hashable:
        return self.workload, self.clients, self.held

    def measure(self, lab: Lab) -> Figures:
        if self.keys:
            return self._on_loaded_server(lab)
        with (scratch() as directory,
              servers.baton(lab.programs, directory, *self.flags.split()) as server):
            figures = self._hold(lab, server) if self.held else self._drive(lab, server)
            return figures | {"checkpoints": float(status(lab, server)["checkpoints"])}

    def _command(self, lab: Lab, server: Server, seconds: float) -> list[object]:
        ago = ["--ago", min(AGO_SECONDS, lab.hold)] if self.workload == "past-read" else []
        return bench_command(lab, seconds, *self._arguments(), *ago, "--address", server.address)

    def _drive(self, lab: Lab, server: Server) -> Figures:
        return figures_of(run(*self._command(lab, server, lab.seconds), seconds=lab.seconds))

    def _on_loaded_server(self, lab: Lab) -> Figures:
        loader = "ycsb-c" if self.workload.startswith("ycsb") else self.workload
        server = lab.once(_loaded_server, loader, self.keys)
        server.process.send(signal.SIGCONT)
        try:
            server.process.settle()
            return self._drive(lab, server)
        finally:
            server.process.send(signal.SIGSTOP)  # Or a checkpoint would fall in a peer's turn.

    def _hold(self, lab: Lab, server: Server) -> Figures:
        """Also samples the server, for the conditions that only a long run shows."""
        resident: list[float] = []
        lags: list[float] = []
        log_mib = 0.0
        with Process(self._command(lab, server, lab.hold)) as bench:
            end = bench.started + WARMUP_SECONDS + lab.hold
            while not bench.ended(min(lab.hold / 9, 1)) and time.monotonic() < end:
                resident.append(server.process.resident_bytes() / MIB)
                if self.workload == "bulk-insert":
                    now = status(lab, server)
                    log_mib = int(now["durable_position"]) / MIB
                    lags.append(log_mib - int(now["tier_position"]) / MIB)
            figures = figures_of(bench.finish())
        figures["switches_a_commit"] = server.process.context_switches() / figures["commits"]
        if growth := late_growth(resident):
            figures |= {"resident_mib": max(resident), "late_memory_growth": growth}
        if lags:
            figures["log_mib"] = log_mib
        if log_mib > TIER_LAG_MIB_MAX:  # With less, even a tier that stood still would pass.
            figures["tier_lag_mib"] = max(lags)
        return figures


@dataclass(frozen=True)
class Embedded(Probe):
    workload: str
    more: str

    def label(self) -> str:
        return f"baton-bench {self.workload} --embedded {self.more}"

    def subject(self) -> Hashable:
        return "embedded"

    def measure(self, lab: Lab) -> Figures:
        command = bench_command(lab, lab.seconds, self.workload, "--embedded", *self.more.split())
        return figures_of(run(*command, seconds=lab.seconds))


@dataclass(frozen=True)
class RocksDb(Probe):
    def label(self) -> str:
        return "rocksdb-bench"

    def subject(self) -> Hashable:
        return "embedded"

    def measure(self, lab: Lab) -> Figures:
        output = run(lab.programs / "rocksdb-bench", "--benchmark_format=json",
                     f"--benchmark_min_time={lab.seconds}", seconds=lab.seconds)
        result = json.loads(output)["benchmarks"][0]
        if result.get("error_occurred"):
            raise Failure(f"rocksdb-bench failed: {result['error_message']}")
        return {"rate": result["items_per_second"]}


def restart_figures(server: Server, keys: int, loaded_bytes: float) -> Figures:
    """Of a server that has this moment become ready."""
    rate = keys / (time.monotonic() - server.process.started)
    return {"rate": rate, "bytes_a_key": loaded_bytes / keys,
            "restarted_bytes_a_key": server.process.resident_bytes() / keys}


def _stop(server: Server) -> None:
    server.process.send(signal.SIGTERM)
    server.process.finish()


def _loaded_directory(lab: Lab, keys: int) -> tuple[Path, float]:
    directory = lab.enter_context(scratch())
    with servers.baton(lab.programs, directory) as server:
        _load(lab, server, "point-read", keys)
        loaded_bytes = server.process.resident_bytes()
        _stop(server)
    return directory, loaded_bytes


@dataclass(frozen=True)
class BatonRestart(Probe):
    keys: int

    def label(self) -> str:
        return f"baton-server, restarted with {self.keys} keys"

    def subject(self) -> Hashable:
        return "restart"

    def measure(self, lab: Lab) -> Figures:
        directory, loaded_bytes = lab.once(_loaded_directory, self.keys)
        with servers.baton(lab.programs, directory) as server:
            figures = restart_figures(server, self.keys, loaded_bytes)
            if (found := int(status(lab, server)["keys"])) != self.keys:
                raise Failure(f"Baton restarted with {found} keys of {self.keys}")
            _stop(server)
        return figures
