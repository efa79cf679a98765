"""Measurements of three members on one machine: Baton's, and etcd's."""

import contextlib
import itertools
import signal
import time
from collections import deque
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from statistics import median

from baton_probes import SHARED_CONNECTIONS, bench_command, figures_of
from clusters import ELECTION_SECONDS_MAX, BatonCluster, Cluster, EtcdCluster
from etcd_api_probes import BENCHMARK, PUTS
from etcd_probe import put_rate
from lab import Figures, Lab, Probe
from processes import Failure, Process, find, run

STEADY_SECONDS = 600  # Of full load, for the claim that load causes no election.
_ATTEMPT_INTERVAL_SECONDS = 0.05
_ATTEMPTS_MAX = 100  # At once.

_PUT = f"put {PUTS}"
_STM = f"stm --keys=1 --keys-per-txn=1 --txn-wr-percent=100 --conns={SHARED_CONNECTIONS}"
# The ways to run each workload. On one key, neither of these isolation levels loses an update.
_ETCD_LOADS = {"point-write": (f"{_PUT} --conns={SHARED_CONNECTIONS}", f"{_PUT} --conns=16"),
               "hot-key": (f"{_STM} --isolation=r", f"{_STM} --isolation=s")}


@dataclass(frozen=True)
class BatonTrio(Probe):
    workload: str
    clients: int
    held: bool = False
    delay_ms: float | None = None  # Each way between members. 0 has the relays and no delay.

    def label(self) -> str:
        return (f"baton-bench {self.workload} --clients {self.clients}, three members" +
                ("" if self.delay_ms is None else f", relayed with {self.delay_ms:g} ms") +
                ", held" * self.held)

    def subject(self) -> Hashable:
        return self.workload, self.clients, self.held

    def measure(self, lab: Lab) -> Figures:
        seconds = lab.hold if self.held else lab.seconds
        cluster = BatonCluster(lab, None if self.delay_ms is None else self.delay_ms / 1000)
        with cluster.running() as leader:
            # A follower would send the clients to the leader's relay.
            members = cluster.members if self.delay_ms is None else [leader]
            command = bench_command(lab, seconds, self.workload, "--clients", self.clients,
                                    "--connections", SHARED_CONNECTIONS, "--address",
                                    ",".join(member.address for member in members))
            seen = cluster.leaders_seen()
            try:
                figures = figures_of(run(*command, seconds=seconds))
            except Failure as failure:  # An election can fail the commits that are under way.
                with contextlib.suppress(Failure):
                    failure.args = (f"after {cluster.leader_changes(seen):g} elections, {failure}",)
                raise
            changes = figures["leader_changes"] = cluster.leader_changes(seen)
        if changes or seconds >= STEADY_SECONDS:  # A short run can only disprove the claim.
            figures["steady_leader_changes"] = changes
        return figures


@dataclass(frozen=True)
class EtcdTrio(Probe):
    """The best of some ways to load it with its own `benchmark`, each on a new cluster.

    The tool runs a number of requests and not for a time, so the rate is from the leader's count.
    """

    workload: str
    clients: int

    def label(self) -> str:
        return f"etcd's benchmark {self.workload} --clients {self.clients}, three members"

    def subject(self) -> Hashable:
        return self.workload, self.clients, False

    def measure(self, lab: Lab) -> Figures:
        return max((self._drive(lab, load) for load in _ETCD_LOADS[self.workload]),
                   key=lambda figures: figures["rate"])

    def _drive(self, lab: Lab, arguments: str) -> Figures:
        command = [find(*BENCHMARK), *arguments.split(), "--clients",
                   self.clients, "--total", 10**9]
        cluster = EtcdCluster(lab)
        with cluster.running() as leader:
            seen = cluster.leaders_seen()
            with Process([*command, "--endpoints", leader.address]) as load:
                rate = put_rate(leader, load, 2 * lab.seconds)
            if changes := cluster.leader_changes(seen):  # It would flatter the ratio.
                raise Failure(f"etcd had {changes:g} elections under load")
        return {"rate": rate}


def first_success(commands: Sequence[Sequence[object]]) -> float:
    """Starts these in turn at a steady pace, and gives the time at which one has succeeded.

    None waits for another, so no client's timeout or back-off counts.
    """
    attempts: deque[Process] = deque()
    deadline = time.monotonic() + ELECTION_SECONDS_MAX
    turns = itertools.cycle(commands)
    try:
        while time.monotonic() < deadline:
            if len(attempts) == _ATTEMPTS_MAX:
                attempts.popleft().__exit__()
            attempts.append(Process(next(turns)))
            due = attempts[-1].started + _ATTEMPT_INTERVAL_SECONDS
            while not any(attempt.succeeded() for attempt in attempts):
                if time.monotonic() >= due:
                    break
                time.sleep(0.002)
            else:
                return time.monotonic()
        raise attempts[0].failure(f"committed nothing within {ELECTION_SECONDS_MAX} s")
    finally:
        for attempt in attempts:
            attempt.__exit__()


@dataclass(frozen=True)
class Failover(Probe):
    """From SIGKILL to the next commit. Election timeouts are random, so it takes a median."""

    kind: type[BatonCluster] | type[EtcdCluster]

    def label(self) -> str:
        return f"{self.kind.__name__}, leader killed"

    def subject(self) -> Hashable:
        return "failover"

    def measure(self, lab: Lab) -> Figures:
        seconds = median(self._kill(self.kind(lab)) for _ in range(1 + int(lab.seconds)))
        return {"rate": 1 / seconds, "failover_ms": 1000 * seconds}

    @staticmethod
    def _kill(cluster: Cluster) -> float:
        with cluster.running() as leader:
            seen = cluster.leaders_seen()
            puts = [cluster.put_command(one) for one in cluster.members if one is not leader]
            for put in puts:
                run(*put)
            if cluster.leader_changes(seen):
                raise Failure("the lead moved before the leader could be killed")
            killed = time.monotonic()
            leader.process.send(signal.SIGKILL)
            leader.process.ended(ELECTION_SECONDS_MAX)
            return first_success(puts) - killed
