"""A server process, a cluster, a relay that misbehaves on request, and small helpers."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
SERVER = Path(os.environ.get("BATON_TEST_PROGRAMS", ROOT / "build/bin")) / "baton-server"
MIB = 1 << 20


def eventually(probe):
    """Returns the probe's first true result."""
    deadline = time.monotonic() + 30
    while not (result := probe()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.002)
    return result


def contents(db, **bounds):
    return {entry.key.decode(): entry.value.decode() for entry in db.scan(**bounds)}


def holding(db, *keys):
    """A transaction that has locked the keys."""
    holder = db.transaction(lock_keys=keys)
    holder.start()
    return holder


def await_figure(db, name, value):
    eventually(lambda: db.admin.status().figures[name] == value)


def await_no_transactions(db):
    eventually(lambda: db.admin.transactions().total == 0)


def await_renewal(db, lease):
    """Returns once the lease's time left has been seen to grow."""
    left = [db.show_lease(lease).left]
    eventually(lambda: left.append(db.show_lease(lease).left) or left[-1] > left[-2])


def python(*arguments, interpreter=sys.executable, **options):
    """Runs a program that must succeed and say nothing on standard error. Returns its output."""
    done = subprocess.run([interpreter, *arguments], capture_output=True, text=True, **options)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout + done.stderr
    return done.stdout


class Server:
    def __init__(self, directory, *flags):
        directory.mkdir()
        # Bound but never listening, this keeps the port from other tests while the server is down.
        self._reservation = socket.socket()
        self._reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._reservation.bind(("127.0.0.1", 0))
        self.address = "127.0.0.1:%d" % self._reservation.getsockname()[1]
        self.data = directory / "data"
        self._log = directory / "log"
        self._flags = ["--wal-segment-size", "1MiB", *flags]
        self._process = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        if self._process:
            self.kill()
        self._reservation.close()
        if self.data.exists():  # Without durability there is none.
            shutil.rmtree(self.data)

    def start(self):
        self.launch()
        eventually(self.is_listening)

    def launch(self):
        command = [SERVER, "--data-dir", self.data, "--listen", self.address, *self._flags]
        with self._log.open("w") as log:
            self._process = subprocess.Popen(command, stderr=log)

    def add_flags(self, *flags):
        self._flags += flags

    def kill(self):
        self._end(signal.SIGKILL, -signal.SIGKILL)

    def stop(self):
        self._end(signal.SIGTERM, 0)

    def reload(self):
        self._process.send_signal(signal.SIGHUP)

    @contextmanager
    def frozen(self):
        self._process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self._process.pid, os.WSTOPPED)
        try:
            yield
        finally:
            self._process.send_signal(signal.SIGCONT)

    def is_listening(self):
        assert self._process.poll() is None, self._log.read_text()
        return f"listening on {self.address}\n" in self._log.read_text()

    def _end(self, number, expected_exit):
        process, self._process = self._process, None
        process.send_signal(number)
        assert process.wait() == expected_exit, self._log.read_text()


class Cluster:
    """Three members, named a, b and c."""

    def __init__(self, directory, *flags):
        self.nodes = {name: Server(directory / name, "--node", name, *flags) for name in "abc"}
        self.addresses = [node.address for node in self.nodes.values()]
        peers = ",".join(f"{name}={node.address}" for name, node in self.nodes.items())
        for node in self.nodes.values():
            node.add_flags("--peers", peers)

    def __enter__(self):
        with ExitStack() as cleanup:
            for node in self.nodes.values():
                cleanup.push(node)
                node.launch()
            eventually(lambda: all(node.is_listening() for node in self.nodes.values()))
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *exception):
        self._cleanup.close()


class Relay:
    """Passes connections on to a server. A fault lasts until those that it affects are cut."""

    def __init__(self, target):
        host, port = target.rsplit(":", 1)
        self._target = (host, int(port))
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = "127.0.0.1:%d" % self._listener.getsockname()[1]
        self.connections = 0
        self._sockets = []
        self._deaf = set()  # What is meant for these sockets is dropped.
        self._budget = None
        self._acceptor = threading.Thread(target=self._accept)

    def __enter__(self):
        self._acceptor.start()
        return self

    def __exit__(self, *exception):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._acceptor.join()
        self.cut()
        for end in (self._listener, *self._sockets):
            end.close()

    def drop_replies(self):
        self._deaf.update(self._sockets[0::2])

    def cut(self):
        for end in list(self._sockets):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def cut_after(self, size):
        """Cuts once, when this many more bytes have passed."""
        self._budget = size

    def _accept(self):
        while True:
            try:
                client, _ = self._listener.accept()
            except OSError:
                return
            try:
                server = socket.create_connection(self._target)
            except OSError:
                client.close()
                continue
            self.connections += 1
            self._sockets += (client, server)
            for ends in ((client, server), (server, client)):
                ends[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                threading.Thread(target=self._pass_on, args=ends, daemon=True).start()

    def _pass_on(self, source, sink):
        with suppress(OSError):
            while data := source.recv(65536):
                if sink not in self._deaf:
                    sink.sendall(data)
                if (budget := self._budget) is not None:
                    self._budget = budget - len(data) if budget > len(data) else None
                    if self._budget is None:
                        self.cut()
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)
