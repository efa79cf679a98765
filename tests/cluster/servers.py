"""Three real servers on a Network, and the shell to ask them with."""

import json
import os
import secrets
import shutil
import socket
import subprocess
import time

from network import Network

PATIENCE = 120


def await_that(what, condition):
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.1)
    return found


class Servers:
    names = ("a", "b", "c")

    def __init__(self, programs, folder, flags):
        self.programs, self.folder, self.flags = programs, folder, flags
        self.environment = {k: v for k, v in os.environ.items() if not k.startswith("BATON_")}
        self.network = Network()
        self.processes = {}
        self._reserved = {name: socket.socket() for name in self.names}
        for reserved in self._reserved.values():  # So that no connection takes the port meanwhile.
            reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            reserved.bind(("127.0.0.1", 0))
        self.addresses = {name: self.network.add(name, self._port(name)) for name in self.names}
        self.address_list = ",".join(self.addresses.values())
        (folder / "secret").write_text(secrets.token_hex(32))

    def close(self):
        for process in self.processes.values():
            process.kill()
            process.wait()
        self.network.close()
        for reserved in self._reserved.values():
            reserved.close()

    def _port(self, name):
        return self._reserved[name].getsockname()[1]

    def found(self):
        peers = ",".join(f"{name}={address}" for name, address in self.addresses.items())
        for name in self.names:
            self.start(name, "--peers", peers)

    def start(self, name, *flags):
        with open(self.folder / f"{name}.log", "a") as log:
            self.processes[name] = subprocess.Popen(
                [self.programs / "baton-server", "--node", name, "--data-dir", self.folder / name,
                 "--listen", f"127.0.0.1:{self._port(name)}",
                 "--cluster-secret", self.folder / "secret", *flags, *self.flags],
                stdout=log, stderr=log, env=self.environment)
        self.network.names[self.processes[name].pid] = name

    def kill(self, name):
        assert self.processes[name].poll() is None, f"{name} has ended by itself"
        self.processes[name].kill()
        self.processes.pop(name).wait()

    def stop(self, name):
        self.processes[name].terminate()
        assert self.processes[name].wait(PATIENCE) == 0, f"{name} did not stop cleanly"
        del self.processes[name]

    def wipe(self, name):
        shutil.rmtree(self.folder / name)

    def ask(self, *words, node=None):
        """The shell's answer, which is empty after a failure."""
        for name, process in self.processes.items():
            assert process.poll() is None, f"{name} has ended by itself"
        address = self.addresses[node] if node else self.address_list
        shell = subprocess.run([self.programs / "baton", "--json", "--address", address, *words],
                               capture_output=True, env=self.environment, timeout=PATIENCE)
        return json.loads(shell.stdout) if shell.returncode == 0 else {}

    def members(self):
        return {member["name"]: member for member in self.ask("cluster").get("members", [])}

    def leader(self):
        return await_that("one leads", lambda: self.ask("cluster").get("leader"))
