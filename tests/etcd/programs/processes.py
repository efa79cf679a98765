"""Runs other people's programs, and three Baton servers that serve etcd's API to them."""

import json
import signal
import socket
import subprocess
import time
import urllib.request
from contextlib import ExitStack, contextmanager, suppress

from support import Cluster, Server

# etcd's default. It keeps a busy machine from deposing a leader behind a test's back.
PATIENT = ("--election-timeout", "1s")

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))

# These then unwind the tests as Ctrl-C does, which stops all that they started.
for number in (signal.SIGHUP, signal.SIGTERM):
    signal.signal(number, signal.default_int_handler)


def until(probe, seconds=90):
    """Returns the probe's first true result. A server that does not answer counts as false."""
    deadline, failure = time.monotonic() + seconds, None
    while time.monotonic() < deadline:
        try:
            if result := probe():
                return result
        except OSError as error:
            failure = error
        time.sleep(0.2)
    raise AssertionError("it never came true") from failure


def reserve(cleanup):
    """An address that is bound but not listening, so that nothing takes it before its server."""
    reservation = cleanup.enter_context(socket.socket())
    reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    reservation.bind(("127.0.0.1", 0))
    return "127.0.0.1:%d" % reservation.getsockname()[1]


def fetch(address, path, body=None):
    """Gets JSON over plain HTTP, or posts it if there is a body."""
    data = None if body is None else json.dumps(body).encode()
    with DIRECT.open(f"http://{address}{path}", data, timeout=30) as response:
        return json.load(response)


@contextmanager
def running(log, *command, stop=signal.SIGKILL, **options):
    # In a session of its own, so that Ctrl-C reaches only us, and we stop things in order.
    with log.open("a") as output:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output,
                                   start_new_session=True, **options)
    try:
        yield process
    finally:
        process.send_signal(stop)
        with suppress(subprocess.TimeoutExpired):
            process.wait(30)
        process.kill()
        process.wait()


class Store:
    """Baton's servers, by the addresses at which they serve etcd's API."""

    def __init__(self):
        self.servers = {}

    def add(self, server, cleanup):
        endpoint = reserve(cleanup)
        server.add_flags("--etcd-listen", endpoint, *PATIENT)
        self.servers[endpoint] = server

    def leader(self):
        """Its endpoint, once all three agree on it and are healthy."""
        def agreed():
            statuses = {at: fetch(at, "/v3/maintenance/status", {}) for at in self.servers}
            leaders = {status.get("leader") for status in statuses.values()}
            return (len(leaders) == 1
                    and all(fetch(at, "/health")["health"] == "true" for at in self.servers)
                    and next((at for at, status in statuses.items()
                              if status["header"]["member_id"] in leaders), None))
        return until(agreed)

    @contextmanager
    def leader_killed(self):
        server = self.servers[self.leader()]
        server.kill()
        yield
        server.start()
        self.leader()


@contextmanager
def new_store(directory):
    with ExitStack() as cleanup:
        store, cluster = Store(), Cluster(directory)
        for server in cluster.nodes.values():
            store.add(server, cleanup)
        cleanup.enter_context(cluster)
        store.leader()
        yield store


@contextmanager
def grown_store(directory, fill):
    """The first server founds the cluster on a data directory that `fill` makes, and two join."""
    with ExitStack() as cleanup:
        store = Store()
        founder, *others = (Server(directory / name, "--node", name) for name in "abc")
        fill(founder.data)
        founder.add_flags("--peers", f"a={founder.address}")
        for server in others:
            server.add_flags("--join", founder.address)
        for server in (founder, *others):
            store.add(server, cleanup)
            cleanup.enter_context(server)
        store.leader()
        yield store
