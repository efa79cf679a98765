"""The measurement of etcd, under the load of `etcdctl check perf`."""

import contextlib
import http.client
import time
from collections.abc import Hashable
from dataclasses import dataclass

import servers
from lab import Figures, Lab, Probe, scratch
from processes import PATIENCE_SECONDS, Failure, Process, find, number
from servers import Server

_WARMUP_SECONDS = 2  # Its load starts with a burst.
_SECONDS_MAX = 50    # It stops after 60.


def metric(server: Server, name: str) -> float:
    try:
        with contextlib.closing(http.client.HTTPConnection(server.address, timeout=30)) as link:
            link.request("GET", "/metrics")
            metrics = link.getresponse().read().decode()
    except (OSError, http.client.HTTPException) as failure:
        raise Failure(f"could not read etcd's metrics: {failure}") from None
    return number(rf"^{name} (\S+)", metrics)


def _puts(server: Server) -> tuple[float, float]:
    """How many it has applied, and when."""
    return metric(server, "etcd_mvcc_put_total"), time.monotonic()


def put_rate(server: Server, load: Process, seconds: float) -> float:
    """Of the puts that it applies, once the load has warmed up."""
    while _puts(server)[0] == 0:  # The load first opens its connections.
        if load.ended(0.1) or time.monotonic() > load.started + PATIENCE_SECONDS:
            raise load.failure("put nothing")
    time.sleep(_WARMUP_SECONDS)
    before, begin = _puts(server)
    if load.ended(seconds):
        raise load.failure("ended early")
    after, end = _puts(server)
    if after == before:
        raise Failure("etcd applied nothing in the measured window")
    return (after - before) / (end - begin)


@dataclass(frozen=True)
class Etcd(Probe):
    """The tool reports only after a whole minute, so the rate is from the server's own count."""

    def label(self) -> str:
        return "etcdctl check perf --load=xl"

    def subject(self) -> Hashable:
        return "point-write", 64, False

    def measure(self, lab: Lab) -> Figures:
        with (scratch() as directory, servers.etcd(directory) as server,
              Process([find("etcdctl"), "--endpoints", server.address, "check", "perf",
                       "--load=xl"]) as load):
            return {"rate": put_rate(server, load, min(2 * lab.seconds, _SECONDS_MAX))}
