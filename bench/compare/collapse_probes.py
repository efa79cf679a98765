"""Measurements of Baton in little memory, with far more clients than it can serve at once."""

import json
import re
import sys
from collections.abc import Hashable
from dataclasses import dataclass

import servers
from baton_probes import SHARED_CONNECTIONS, bench_command
from lab import Figures, Lab, Probe, scratch
from processes import PATIENCE_SECONDS, Failure, Process

# Among 10,000 clients a transaction can take a second, so a shorter run would see only the start.
WARMUP_SECONDS, SECONDS_MIN = 3.0, 5.0
_SERVER_FLAG = "--max-memory=1GiB"


def counting_errors(bench: Process, within: float) -> Figures:
    """Failed transactions and a rate of 0 are figures here. A failed check is still a failure."""
    try:
        bench.finish(within)
    except Failure:
        complaints = re.findall(r"^baton-bench: (.*)", bench.log(), re.MULTILINE)
        if len(complaints) != 1 or "of the transactions failed" not in complaints[0]:
            raise
        print(complaints[0], file=sys.stderr)
    report = json.loads(bench.out())
    return {"rate": report["commits_per_s"],
            **{name: report[name] for name in ("p50_us", "p99_us", "max_us", "retries", "errors")}}


@dataclass(frozen=True)
class Steady(Probe):
    workload: str
    clients: int

    def label(self) -> str:
        return f"baton-bench {self.workload} --clients {self.clients}, server {_SERVER_FLAG}"

    def subject(self) -> Hashable:
        return "collapse", self.workload

    def measure(self, lab: Lab) -> Figures:
        seconds = max(lab.seconds, SECONDS_MIN)
        with (scratch() as directory,
              servers.baton(lab.programs, directory, _SERVER_FLAG) as server,
              Process(bench_command(lab, seconds, self.workload, "--clients", self.clients,
                                    "--connections", SHARED_CONNECTIONS, "--address",
                                    server.address, warmup=WARMUP_SECONDS)) as bench):
            return counting_errors(bench, seconds + PATIENCE_SECONDS)


@dataclass(frozen=True)
class Best(Probe):
    """The best rate among some numbers of clients, each measured as the large number is."""

    workload: str
    clients: tuple[int, ...]

    def label(self) -> str:
        counts = " or ".join(map(str, self.clients))
        return f"baton-bench {self.workload} --clients {counts}, server {_SERVER_FLAG}"

    def subject(self) -> Hashable:
        return "collapse", self.workload

    def measure(self, lab: Lab) -> Figures:
        rates = {}
        for count in self.clients:
            figures = Steady(self.workload, count).measure(lab)
            if figures["errors"] or not figures["rate"]:  # It would flatter the ratio.
                raise Failure(f"{count} clients had {figures['errors']:g} errors and "
                              f"{figures['rate']:g} commits a second")
            rates[f"rate_of_{count}"] = figures["rate"]
        return rates | {"rate": max(rates.values())}
