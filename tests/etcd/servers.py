"""Processes that serve etcd's API at their `endpoint`: Baton, three Batons, and a real etcd."""

import os
import shutil
import socket
import subprocess
from contextlib import ExitStack, suppress

import grpc
import pytest

from api import Client
from support import ROOT, Server, eventually

LONG = "BATON_TEST_LONG" in os.environ
SCALE = 50 if LONG else 1  # Of the random tests.


def tool(name):
    """A program of etcd's, from the PATH or from where scripts/test unpacks it."""
    path = shutil.which(name) or shutil.which(ROOT / "build/tools/usr/bin" / name)
    if not path:
        pytest.skip(f"there is no {name}")
    return path


def reserve_address(cleanup):
    """Bound but never listening, its socket keeps the port from other tests."""
    reservation = cleanup.enter_context(socket.socket())
    reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    reservation.bind(("127.0.0.1", 0))
    return "127.0.0.1:%d" % reservation.getsockname()[1]


class Endpoint:
    def __init__(self):
        self._cleanup = ExitStack()
        self.endpoint = reserve_address(self._cleanup)

    def connect(self, *arguments, **options):
        """A client with a connection of its own, which is closed with the server."""
        client = Client(self.endpoint, *arguments, **options)
        self._cleanup.callback(client.channel.close)
        return client


class Baton(Server, Endpoint):
    def __init__(self, directory, *flags):
        Endpoint.__init__(self)
        Server.__init__(self, directory, "--etcd-listen", self.endpoint, *flags)

    def __exit__(self, *exception):
        self._cleanup.close()
        try:
            if self._process:
                self.stop()  # Only a clean exit shows leaks, and calls that never end.
        finally:
            super().__exit__(*exception)

    def log(self):
        return self._log.read_text()


class Cluster:
    """Three members, named a, b and c."""

    def __init__(self, directory, *flags):
        # A long timeout, so that a busy machine does not depose a leader behind a test's back.
        self.nodes = [Baton(directory / name, "--node", name, "--election-timeout", "1s", *flags)
                      for name in "abc"]
        peers = ",".join(f"{name}={node.address}" for name, node in zip("abc", self.nodes))
        for node in self.nodes:
            node.add_flags("--peers", peers)

    def __enter__(self):
        with ExitStack() as cleanup:
            for node in self.nodes:
                cleanup.push(node)
                node.launch()
            eventually(lambda: all(node.is_listening() for node in self.nodes))
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *exception):
        self._cleanup.close()

    def roles(self, *arguments, **options):
        """The leader and then the followers, once all three agree on that."""
        clients = [node.connect(*arguments, **options) for node in self.nodes]

        def agreed():
            with suppress(grpc.RpcError):
                statuses = [client.Status() for client in clients]
                leads = [status.header.member_id == status.leader for status in statuses]
                if any(leads) and len({status.leader for status in statuses}) == 1:
                    return sorted(self.nodes, key=lambda node: not leads[self.nodes.index(node)])

        return eventually(agreed)


class Etcd(Endpoint):
    def __init__(self, directory, *flags, scheme="http"):
        program = tool("etcd")
        super().__init__()
        directory.mkdir()
        self._data, self._log = directory / "data", directory / "log"
        clients, peers = f"{scheme}://{self.endpoint}", f"http://{reserve_address(self._cleanup)}"
        self._command = [
            program, "--data-dir", self._data, "--logger", "zap", "--unsafe-no-fsync",
            "--listen-client-urls", clients, "--advertise-client-urls", clients,
            "--listen-peer-urls", peers, "--initial-advertise-peer-urls", peers,
            "--initial-cluster", f"default={peers}",
            "--heartbeat-interval", "20", "--election-timeout", "100", *flags]

    def __enter__(self):
        with ExitStack() as cleanup:
            cleanup.push(self)
            self.start()
            cleanup.pop_all()
        return self

    def __exit__(self, *exception):
        self._cleanup.close()
        self.kill()
        shutil.rmtree(self._data)

    def start(self):
        with self._log.open("w") as log:
            # Without the variable, etcd 3.4 refuses to start on Arm.
            self._process = subprocess.Popen(
                self._command, stderr=log, env={"ETCD_UNSUPPORTED_ARCH": "arm64"})
        eventually(self._is_serving)

    def kill(self):
        self._process.kill()
        self._process.wait()

    def stop(self):
        self._process.terminate()
        self._process.wait()

    def _is_serving(self):
        assert self._process.poll() is None, self._log.read_text()
        return "serving client traffic" in self._log.read_text()
