"""Measurements of Valkey, or of Redis in its place."""

import csv
import os
import time
from collections.abc import Hashable
from dataclasses import dataclass
from pathlib import Path

import servers
from baton_probes import restart_figures
from lab import WARMUP_SECONDS, Figures, Lab, Probe, scratch
from processes import Failure, find, run
from servers import Server

_TESTS = {"point-read": "get", "point-write": "set", "hot-key": "incr"}
_KEYS = 100_000
_FILL = (f"local value = string.rep('x', 100) for i = 0, {_KEYS - 1} do "
         "redis.call('set', string.format('key:%012d', i), value) end")


def _command(server: Server, *words: object) -> str:
    return run(find("valkey-cli", "redis-cli"), "-h", "127.0.0.1", "-p", server.port, *words)


def _check_keys(server: Server, keys: int) -> None:
    if (found := _command(server, "dbsize").strip()) != str(keys):
        raise Failure(f"Valkey holds {found} keys of {keys}")


@dataclass(frozen=True)
class Valkey(Probe):
    workload: str
    clients: int
    pipelined: bool = True  # The better of one and four connections. Otherwise one for each client.

    def _connections(self) -> list[int]:
        if not self.pipelined:
            return [self.clients]
        return [count for count in (1, 4) if self.clients % count == 0]

    def label(self) -> str:
        shapes = " or ".join(f"{count} x {self.clients // count}" for count in self._connections())
        return f"valkey-benchmark {_TESTS[self.workload]}, {shapes}"

    def subject(self) -> Hashable:
        return self.workload, self.clients, False

    def measure(self, lab: Lab) -> Figures:
        with scratch() as directory, servers.valkey(directory) as server:
            if self.workload != "hot-key":
                _command(server, "eval", _FILL, 0)
                _check_keys(server, _KEYS)
            runs = [self._timed(server, count, lab.seconds) for count in self._connections()]
        return max(runs, key=lambda figures: figures["rate"])

    def _timed(self, server: Server, connections: int, seconds: float) -> Figures:
        """Redis's tool takes a count and not a time, so the warm-up finds the count."""
        requests = 20.0 * self.clients
        while (rate := self._drive(server, connections, requests)["rate"]) > requests * 10:
            requests = min(rate * WARMUP_SECONDS / 2, requests * 100)
        return self._drive(server, connections, max(rate * seconds, requests))

    def _drive(self, server: Server, connections: int, requests: float) -> Figures:
        keys = [] if self.workload == "hot-key" else ["-r", _KEYS]
        output = run(find("valkey-benchmark", "redis-benchmark"), "-h", "127.0.0.1", "-p",
                     server.port, "--csv", "-t", _TESTS[self.workload], "-d", 100, *keys, "-c",
                     connections, "-P", self.clients // connections, "-n", int(requests))
        results = next(csv.DictReader(output.splitlines()))
        return {"rate": float(results["rps"]), "connections": connections,
                "p50_us": 1000 * float(results["p50_latency_ms"]),
                "p99_us": 1000 * float(results["p99_latency_ms"])}


def _loaded_directory(lab: Lab, keys: int) -> tuple[Path, float]:
    directory = lab.enter_context(scratch())
    with servers.valkey(directory) as server:
        _command(server, "debug", "populate", keys, "bench/vv", 100)
        loaded_bytes = server.process.resident_bytes()
        _command(server, "bgrewriteaof")  # Which leaves the form that it loads fastest.
        while "aof_rewrite_in_progress:1" in _command(server, "info", "persistence"):
            time.sleep(0.2)
    os.sync()
    return directory, loaded_bytes


@dataclass(frozen=True)
class ValkeyRestart(Probe):
    keys: int

    def label(self) -> str:
        return f"valkey-server, restarted with {self.keys} keys"

    def subject(self) -> Hashable:
        return "restart"

    def measure(self, lab: Lab) -> Figures:
        directory, loaded_bytes = lab.once(_loaded_directory, self.keys)
        with servers.valkey(directory) as server:
            figures = restart_figures(server, self.keys, loaded_bytes)
            _check_keys(server, self.keys)
        return figures
