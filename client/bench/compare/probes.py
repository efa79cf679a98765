"""One measurement each, on a server that is started for it."""

import json
import time
from dataclasses import dataclass
from pathlib import Path

import servers
from postgres_workloads import WORKLOADS
from servers import BIN, Server, find, number, run, scratch

Figures = dict[str, float]


def drive(server: Server | None, seconds: float, arguments: str) -> Figures:
    target = ["--address", f"127.0.0.1:{server.port}"] if server else []
    report = json.loads(run(BIN / "baton-bench", *arguments.split(), *target, "--json",
                            "--seconds", seconds, "--warmup", 0.5))
    figures = {name: float(value) for name, value in report.items() if type(value) in (int, float)}
    figures["rate"] = figures["commits_per_s"]
    figures["p99 / p50"] = figures["p99_us"] / max(figures["p50_us"], 1e-3)
    for name in ("retries", "conservative_conflicts"):
        figures[f"{name} a commit"] = figures[name] / max(figures["commits"], 1)
    return figures


@dataclass(frozen=True)
class Baton:
    arguments: str
    flags: str = ""

    def __call__(self, seconds: float) -> Figures:
        if "--embedded" in self.arguments:
            return drive(None, seconds, self.arguments)
        with scratch() as directory, servers.baton(directory, *self.flags.split()) as server:
            figures = drive(server, seconds, self.arguments)
            status = run(BIN / "baton", "--address", f"127.0.0.1:{server.port}", "status")
            return figures | {
                "resident MiB": server.resident_bytes() / 2**20,
                "switches a commit": server.context_switches() / figures["commits"],
                "checkpoints": number(r"checkpoints\s+(\d+)", status),
                "tier lag MiB": (number(r"durable_position\s+(\d+)", status) -
                                 number(r"tier_position\s+(\d+)", status)) / 2**20}


@dataclass(frozen=True)
class Postgres:
    workload: str
    clients: int
    isolation: str = "read committed"

    def __call__(self, seconds: float) -> Figures:
        workload = WORKLOADS[self.workload]
        with scratch() as directory, scratch() as scripts, servers.postgres(directory) as server:
            address = ["-h", "127.0.0.1", "-p", server.port, "-U", "postgres"]
            run(find("psql"), *address, "-c", workload.tables, "-c", "vacuum analyze", "-c",
                "checkpoint", "-c",
                f"alter role postgres set default_transaction_isolation = '{self.isolation}'")
            for i, script in enumerate(workload.scripts):
                (scripts / str(i)).write_text(script + ";\n")
            duration = max(round(seconds + self.clients / 70), 1)  # It includes connecting.
            output = run(find("pgbench"), *address, "-n", "-M", "prepared", "--max-tries=0",
                         "-D", "n=0", "-c", self.clients, "-T", duration,
                         *(f"--file={script}" for script in scripts.iterdir()), "postgres")
            return {"rate": number(r"tps = ([\d.]+)", output)}


@dataclass(frozen=True)
class Valkey:
    """The better of two ways to keep 64 requests in flight."""

    test: str

    def __call__(self, seconds: float) -> Figures:
        with scratch() as directory, servers.valkey(directory) as server:
            def rate(test: str, clients: int, pipeline: int, requests: float) -> float:
                keys = [] if test == "incr" else ["-r", 100_000]
                output = run(find("valkey-benchmark", "redis-benchmark"), "-p", server.port,
                             "--csv", "-t", test, "-d", 100, *keys, "-c", clients, "-P", pipeline,
                             "-n", int(requests))
                return number(r'\n"\w+","([\d.]+)"', output)

            if self.test == "get":
                rate("set", 1, 1000, 700_000)  # At random, this sets all but one key in a thousand.
            requests = rate(self.test, 1, 64, 30_000) * seconds / 2
            return {"rate": max(rate(self.test, 1, 64, requests), rate(self.test, 4, 16, requests))}


def rocksdb(seconds: float) -> Figures:
    output = run(BIN / "rocksdb-bench", "--benchmark_format=json",
                 f"--benchmark_min_time={seconds}")
    return {"rate": json.loads(output)["benchmarks"][0]["items_per_second"]}


_MANY_KEYS = 5_000_000


def _size(loaded_bytes: float, restarted: Server) -> Figures:
    return {"bytes a key": loaded_bytes / _MANY_KEYS,
            "bytes a key after a restart": restarted.resident_bytes() / _MANY_KEYS,
            "rate": _MANY_KEYS / restarted.start_seconds}


def baton_size(_seconds: float) -> Figures:
    with scratch() as directory:
        with servers.baton(directory) as server:
            drive(server, 2, f"point-read --keys {_MANY_KEYS}")
            loaded = server.resident_bytes()
        with servers.baton(directory) as server:
            return _size(loaded, server)


def _populate(directory: Path) -> float:
    with servers.valkey(directory) as server:
        command = [find("valkey-cli", "redis-cli"), "-p", server.port]
        run(*command, "debug", "populate", _MANY_KEYS, "bench/vv", 100)
        loaded = server.resident_bytes()
        run(*command, "bgrewriteaof")
        while "aof_rewrite_in_progress:1" in run(*command, "info", "persistence"):
            time.sleep(0.1)
        return loaded


def valkey_size(_seconds: float) -> Figures:
    with scratch() as directory:
        loaded = _populate(directory)
        with servers.valkey(directory) as server:
            return _size(loaded, server)
