"""Measurements of PostgreSQL, by pgbench."""

import fileinput
import math
import os
import signal
import time
from collections.abc import Hashable, Iterable
from dataclasses import dataclass

import servers
from lab import Figures, Lab, Probe, scratch
from postgres_workloads import WORKLOADS
from processes import PATIENCE_SECONDS, Failure, Process, find, run
from servers import Server

_CLIENTS_WARMED_A_SECOND = 500  # Each new backend must fill its caches and prepare its statements.


def window_figures(log: Iterable[str], begin: float, seconds: float) -> Figures:
    """From pgbench's log of transactions, counted as baton-bench counts.

    The rate is of those that ended in the window. The latencies include those that ended after it.
    """
    latencies = []
    commits = retries = 0
    for line in log:
        _client, _number, latency, _script, epoch, microseconds, *retried = line.split()
        ended = int(epoch) + int(microseconds) / 1e6
        if ended < begin or not latency.isdigit():  # One still retrying at the end has "failed".
            continue
        latencies.append(int(latency))
        commits += ended < begin + seconds
        retries += sum(map(int, retried))
    if commits == 0:
        raise Failure("nothing committed in pgbench's measured window")
    latencies.sort()
    return {"rate": commits / seconds, "retries_a_commit": retries / len(latencies),
            **{f"p{rank}_us": latencies[math.ceil(len(latencies) * rank / 100) - 1]
               for rank in (50, 99)}}


def _primary(lab: Lab, standby: bool) -> Server:
    directory = lab.enter_context(scratch())
    if not standby:
        return lab.enter_context(servers.postgres(directory))
    # No commit is then acknowledged until a standby has synced it too.
    primary = lab.enter_context(servers.postgres(directory, "synchronous_standby_names=*"))
    lab.enter_context(servers.postgres_standby(lab.enter_context(scratch()), primary))
    primary.process.await_line("is now a synchronous standby")
    return primary


def _address(server: Server) -> list[object]:
    return ["-h", "127.0.0.1", "-p", server.port, "-U", "postgres"]


def _sql(server: Server, *commands: str) -> None:
    run(find("psql"), "-X", "-v", "ON_ERROR_STOP=1", *_address(server),
        *(f"--command={command}" for command in commands))


def _create(_lab: Lab, server: Server, schema: str, table: str) -> None:
    _sql(server, f"drop schema if exists {schema} cascade", f"create schema {schema}",
         f"set search_path = {schema}", table, "vacuum analyze t", "checkpoint")


@dataclass(frozen=True)
class Postgres(Probe):
    workload: str
    clients: int
    held: bool = False
    standby: bool = False  # A synchronous one.

    def label(self) -> str:
        return (f"pgbench {self.workload} -c {self.clients}, "
                f"{WORKLOADS[self.workload].isolation}" + ", held" * self.held +
                ", synchronous standby" * self.standby)

    def subject(self) -> Hashable:
        return self.workload, self.clients, self.held

    def measure(self, lab: Lab) -> Figures:
        workload = WORKLOADS[self.workload]
        server = lab.once(_primary, self.standby)
        schema = "kept" if workload.keeps_table else "fresh"
        if workload.keeps_table:
            lab.once(_create, server, schema, workload.table)
        else:
            _create(lab, server, schema, workload.table)
        _sql(server, f"alter role postgres set search_path = {schema}",
             f"alter role postgres set default_transaction_isolation = '{workload.isolation}'")
        figures = self._drive(lab, server)
        # So that it has no write-back left to do in another's turn.
        _sql(server, "drop schema if exists fresh cascade", "checkpoint")
        return figures

    def _drive(self, lab: Lab, server: Server) -> Figures:
        """pgbench's own rate includes warming up, which in a short run would count against it."""
        seconds = lab.hold if self.held else lab.seconds
        threads = min(max((os.cpu_count() or 1) // 2, 1), self.clients)  # As baton-bench has.
        with scratch() as directory:
            files = []
            for i, (script, weight) in enumerate(WORKLOADS[self.workload].scripts.items()):
                (directory / str(i)).write_text(script + ";\n")
                files.append(f"--file={directory / str(i)}@{weight}")
            with Process([find("pgbench"), *_address(server), "-n", "-M", "prepared",
                          "--max-tries=0", "-D", "n=0", "-c", self.clients, "-j", threads, "-P", 1,
                          "-T", math.ceil(seconds + PATIENCE_SECONDS), "--log",
                          f"--log-prefix={directory}/log", *files, "postgres"]) as pgbench:
                pgbench.await_line("progress:")  # All have connected, and a second has passed.
                time.sleep(self.clients / _CLIENTS_WARMED_A_SECOND)
                begin = time.time()
                time.sleep(seconds)
                pgbench.send(signal.SIGALRM)  # As -T does when its time is up.
                pgbench.finish()
            with fileinput.FileInput(sorted(directory.glob("log.*"))) as log:
                return window_figures(log, begin, seconds)
