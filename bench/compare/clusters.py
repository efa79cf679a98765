"""Three members of Baton or of etcd, on loopback, with their defaults."""

import contextlib
import socket
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path

from baton_probes import status
from etcd_probe import metric
from lab import Lab, scratch
from processes import Failure, Process, find
from relay import relay
from servers import Server

_NAMES = ("a", "b", "c")
ELECTION_SECONDS_MAX = 60


class Cluster(contextlib.ExitStack, ABC):
    """Has no members until `running` starts them."""

    def __init__(self, lab: Lab) -> None:
        super().__init__()
        self.members: list[Server] = []
        self._lab = lab

    @abstractmethod
    def _start(self, directory: Path) -> None:
        """Returns once all members answer."""

    @abstractmethod
    def _leads(self, member: Server) -> bool:
        """By its own account."""

    @abstractmethod
    def _leaders_seen(self, member: Server) -> float:
        """The first included."""

    @abstractmethod
    def put_command(self, member: Server) -> list[object]:
        """Commits one write through that member, or fails."""

    @contextlib.contextmanager
    def running(self) -> Iterator[Server]:
        """Gives the leader, once every member has seen one."""
        with self:
            self._start(self.enter_context(scratch()))
            yield self._await_leader()

    def leaders_seen(self) -> list[float]:
        return [self._leaders_seen(member) for member in self.members]

    def leader_changes(self, seen_before: list[float]) -> float:
        return max(now - before for now, before in zip(self.leaders_seen(), seen_before))

    def _await_leader(self) -> Server:
        deadline = time.monotonic() + ELECTION_SECONDS_MAX
        while time.monotonic() < deadline:
            leaders = list(filter(self._leads, self.members))
            if len(leaders) == 1 and all(self.leaders_seen()):
                return leaders[0]
            time.sleep(0.1)
        raise Failure(f"the members agreed on no leader within {ELECTION_SECONDS_MAX} s")

    def _reserve_port(self) -> int:
        """Members call each other before all listen, and a call could take a port that is free."""
        reserved = self.enter_context(socket.socket())
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reserved.bind(("127.0.0.1", 0))
        return int(reserved.getsockname()[1])

    def _add(self, port: int, *command: object) -> None:
        self.members.append(Server(self.enter_context(Process(command)), port))

    def _await_all(self, line: str) -> None:
        """Watches them together, since one that fails leaves the others waiting for it."""
        deadline = time.monotonic() + ELECTION_SECONDS_MAX
        while silent := [one.process for one in self.members if line not in one.process.log()]:
            for member in self.members:
                if member.process.ended(0.01):
                    raise member.process.failure("ended early")
            if time.monotonic() > deadline:
                raise silent[0].failure(f"never said {line!r}")


class BatonCluster(Cluster):
    """With a `delay`, even of 0, members reach each other through relays. Clients never do."""

    def __init__(self, lab: Lab, delay: float | None = None) -> None:
        super().__init__(lab)
        self._delay = delay

    def _start(self, directory: Path) -> None:
        ports = known = [self._reserve_port() for _ in _NAMES]
        if self._delay is not None:
            known = [self.enter_context(relay(port, self._delay)) for port in ports]
        peers = ",".join(f"{name}=127.0.0.1:{port}" for name, port in zip(_NAMES, known))
        for name, port in zip(_NAMES, ports):
            self._add(port, self._lab.programs / "baton-server", "--data-dir", directory / name,
                      "--listen", f"127.0.0.1:{port}", "--node", name, "--peers", peers)
        self._await_all(" leads term ")

    def _leads(self, member: Server) -> bool:
        return bool(int(status(self._lab, member)["is_leader"]))

    def _leaders_seen(self, member: Server) -> float:
        return float(status(self._lab, member)["leader_changes"])

    def put_command(self, member: Server) -> list[object]:
        return [self._lab.programs / "baton", "--address", member.address, "put", "k", "v"]


class EtcdCluster(Cluster):
    def _start(self, directory: Path) -> None:
        urls = {name: f"http://127.0.0.1:{self._reserve_port()}" for name in _NAMES}
        peers = ",".join(f"{name}={url}" for name, url in urls.items())
        for name, url in urls.items():
            port = self._reserve_port()
            clients = f"http://127.0.0.1:{port}"
            self._add(port, find("etcd"), "--name", name, "--data-dir", directory / name,
                      "--listen-client-urls", clients, "--advertise-client-urls", clients,
                      "--listen-peer-urls", url, "--initial-advertise-peer-urls", url,
                      "--initial-cluster", peers)
        self._await_all("ready to serve client requests")

    def _leads(self, member: Server) -> bool:
        return bool(metric(member, "etcd_server_is_leader"))

    def _leaders_seen(self, member: Server) -> float:
        return metric(member, "etcd_server_leader_changes_seen_total")

    def put_command(self, member: Server) -> list[object]:
        return [find("etcdctl"), "--endpoints", member.address, "put", "k", "v"]
