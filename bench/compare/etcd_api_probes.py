"""Measurements of etcd's API, in which Baton and etcd get the same load from the same tool."""

import contextlib
import os
import re
import resource
import time
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Literal

import servers
from baton_probes import SHARED_CONNECTIONS
from lab import Figures, Lab, Probe, scratch
from processes import Failure, find, number, run
from servers import Server

BENCHMARK = ("etcd-benchmark", "benchmark")
PUTS = "--key-size=16 --val-size=100 --key-space-size=100000"
_KEY = "bench/0000000000"


@dataclass(frozen=True)
class Load:
    """The tools run a number of requests, and not for a time."""

    ways: tuple[str, ...]  # The tool's arguments. Each server is credited with its best.
    warmup_requests: int
    fill: tuple[str, ...] = ()  # The arguments of the benchmark that writes the keys first.
    tool: tuple[str, ...] = BENCHMARK
    total_flag: str = "--total"
    results_a_request: int = 1  # The rate is of these.
    key: str = ""               # If not empty, this key is put first.


def _clients_64(arguments: str) -> tuple[str, ...]:
    return tuple(f"{arguments} --clients=64 --conns={n}" for n in (SHARED_CONNECTIONS, 16))


LOADS = {
    "put": Load(_clients_64(f"put {PUTS}"), 5000),
    "txn": Load(_clients_64(f"txn-put {PUTS} --txn-ops=1"), 5000),
    "get": Load(_clients_64(f"range {_KEY} --consistency=l"), 5000, key=_KEY),
    # The tool takes a --put-rate of 0, which is its default, to allow only one put.
    "watch": Load(("watch --streams=10 --watch-per-stream=100 --watched-key-total=1 --key-size=16 "
                   "--put-rate=1000000 --clients=10 --conns=10",), 200,
                  total_flag="--put-total", results_a_request=1000),
    "list": Load(("--keys=100000 --page=500",), 1, tool=("etcd-list",),
                 fill=("txn-put", *PUTS.split(), "--txn-ops=100", "--total=1000", "--clients=8")),
}


def rate_of(output: str, results: int) -> float:
    """From the tool's last summary. It exits with 0 even if requests fail or a watch ends early."""
    summary = output.rpartition("Summary:")[2]
    if errors := output.partition("Error distribution:")[2]:
        raise Failure(f"requests failed:{errors[:2000].rstrip()}")
    histogram = re.findall(r"^ +\S+ \[(\d+)\]", summary, re.MULTILINE)  # etcd-list has none.
    if histogram and (found := sum(map(int, histogram))) != results:
        raise Failure(f"the load tool got {found} results of {results}")
    return number(r"Requests/sec:\s+(\S+)", summary)


def _ended_children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def drive(server: Server, load: Load, way: str, requests: int) -> Figures:
    """Processor time is counted from the tool's start to its end."""
    command = [find(*load.tool), *way.split(), f"{load.total_flag}={requests}",
               f"--endpoints={server.address}"]
    results = requests * load.results_a_request
    tool_before, server_before = _ended_children_seconds(), server.process.processor_seconds()
    started = time.monotonic()
    output = run(*command)
    core_seconds = (time.monotonic() - started) * len(os.sched_getaffinity(0))
    return {"rate": rate_of(output, results),
            "tool_percent": 100 * (_ended_children_seconds() - tool_before) / core_seconds,
            "server_us": 1e6 * (server.process.processor_seconds() - server_before) / results}


@dataclass(frozen=True)
class EtcdApi(Probe):
    """Each way to load it has a new server, whose warm-up shows how many requests fill the time."""

    server: Literal["Baton", "etcd"]
    load: str

    def label(self) -> str:
        return f"etcd's API, {self.load}, served by {self.server}"

    def subject(self) -> Hashable:
        return "etcd's API", self.load

    def measure(self, lab: Lab) -> Figures:
        load = LOADS[self.load]
        return max((self._measure(lab, load, way) for way in load.ways),
                   key=lambda figures: figures["rate"])

    def _measure(self, lab: Lab, load: Load, way: str) -> Figures:
        with self._serving(lab) as server:
            if load.key:
                run(find("etcdctl"), "--endpoints", server.address, "put", load.key, "v" * 100)
            if load.fill:
                run(find(*BENCHMARK), *load.fill, f"--endpoints={server.address}")
                server.process.settle()
            rate = drive(server, load, way, load.warmup_requests)["rate"] / load.results_a_request
            return drive(server, load, way, max(load.warmup_requests, round(rate * lab.seconds)))

    @contextlib.contextmanager
    def _serving(self, lab: Lab) -> Iterator[Server]:
        if self.server == "etcd":
            version = run(find("etcd"), "--version").splitlines()[0]
            if tuple(map(int, re.findall(r"\d+", version))) < (3, 5):
                raise Failure(f"the targets are against etcd 3.5, and PATH has {version!r}")
        with (scratch() as directory,
              servers.etcd(directory) if self.server == "etcd" else
              servers.baton_as_etcd(lab.programs, directory) as server):
            yield server
