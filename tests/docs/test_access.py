"""Runs the commands of docs/access.md, from the first certificate to a cluster with TLS.

Only addresses differ from the page: every host becomes loopback, and every port a free one.
"""

import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from pages import ROOT, code_blocks

PROGRAMS = Path(os.environ.get("BATON_TEST_PROGRAMS", ROOT / "build/bin")).resolve()
PAGE = (ROOT / "docs/access.md").read_text()
ENVIRONMENT = {"PATH": f"{PROGRAMS}:{os.defpath}"}
MEMBERS = {"a": "db1.example", "b": "db2.example", "c": "db3.example"}

PYTHON_CLIENT = """
import sys, baton
files = dict(argument.split("=") for argument in sys.argv[2:])
with baton.Client(sys.argv[1], security=baton.Security(**files), timeout=30) as db:
    db.put("shop/language", "python")
    print(db.get("shop/greeting").value.decode())
"""


def blocks(heading, language="sh"):
    section = PAGE.split(f"# {heading}\n", 1)[1].split("\n#", 1)[0]
    return ["\n".join(line for _, line in block) for block in code_blocks(section, language)]


AUTHORITY, SERVER, CLIENT = blocks("Certificates for one server")
[CLIENT_WITH_CERTIFICATE] = blocks("Certificates for clients")
CLUSTER_FILES, MEMBER, CLUSTER_CLIENT = blocks("Certificates for a cluster")
ISSUE = AUTHORITY[AUTHORITY.index("issue()"):]


class Operator:
    """Runs commands in one directory, and stops the servers that they start."""

    def __init__(self, directory, cleanup):
        self.directory = directory
        self._cleanup = cleanup
        self.ports = {host: self._reserve_port() for host in ["localhost", *MEMBERS.values()]}

    def run(self, commands):
        return subprocess.run(
            ["sh", "-ec", f"{ISSUE}\n{self.localized(commands)}"], cwd=self.directory,
            env=ENVIRONMENT, umask=0o022, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
            text=True, errors="replace")

    def must(self, commands):
        done = self.run(commands)
        assert done.returncode == 0, done.stdout
        return done.stdout

    def start(self, commands, host="localhost", directory=None, flags=""):
        """For commands of which the last starts a server in the background."""
        before, command = re.fullmatch(r"(.*)(baton-server --.*) &", commands, re.DOTALL).groups()
        self.must(before)
        command = command.replace("0.0.0.0:7420", f"127.0.0.1:{self.ports[host]}")
        log = self.directory / f"{host}.log"
        with log.open("w") as output:
            server = subprocess.Popen(["sh", "-c", f"exec {self.localized(command)} {flags}"],
                                      cwd=directory or self.directory, env=ENVIRONMENT,
                                      stderr=output)
        self._cleanup.enter_context(server)
        self._cleanup.callback(server.kill)
        server.log = log
        return server

    def localized(self, text):
        for host, port in self.ports.items():
            text = text.replace(f"{host}:7420", f"localhost:{port}")
        return re.sub(r"db\d\.example", "localhost", text)

    def _reserve_port(self):
        # Bound but never listening, this keeps the port from other tests.
        reservation = self._cleanup.enter_context(socket.socket())
        reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reservation.bind(("127.0.0.1", 0))
        return reservation.getsockname()[1]


def await_log(server, words):
    deadline = time.monotonic() + 60
    while words not in server.log.read_text():
        assert server.poll() is None and time.monotonic() < deadline, server.log.read_text()
        time.sleep(0.01)


@pytest.fixture
def operator(tmp_path):
    """Has made the authority."""
    with ExitStack() as cleanup:
        operator = Operator(tmp_path, cleanup)
        operator.must(AUTHORITY)
        yield operator


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    """A folder with the Python client and its compiled contract."""
    stage = tmp_path_factory.mktemp("python")
    shutil.copytree(ROOT / "client/python/src/baton", stage / "baton")
    subprocess.run(["protoc", f"-I{ROOT}/proto", f"--python_out={stage}",
                    *ROOT.glob("proto/baton/v1/*.proto")], check=True)
    return stage


def greeting_in_python(package, operator, address, *files):
    return subprocess.check_output(
        [sys.executable, "-c", PYTHON_CLIENT, operator.localized(address), "ca_file=ca.pem",
         "token_file=shop.token", *files],
        cwd=operator.directory, env={"PYTHONPATH": str(package)}, text=True)


def with_certificate(command):
    return command.replace("--tls-ca", "--client-cert shop.pem --client-key shop.key --tls-ca")


def modes(directory, *names):
    return {(directory / name).stat().st_mode & 0o777 for name in names}


def test_one_server(operator, package):
    await_log(operator.start(SERVER), "listening on")
    operator.must(CLIENT)
    for host in ("localhost", "127.0.0.1"):
        address = f"{host}:{operator.ports['localhost']}"
        assert greeting_in_python(package, operator, address) == "hello\n"
    assert "UNAVAILABLE" in operator.run(CLIENT.replace("--tls-ca ca.pem", "--tls")).stdout
    assert modes(operator.directory, "ca.key", "server.key", "shop.token") == {0o600}
    operator.must("openssl verify -x509_strict -purpose sslserver -CAfile ca.pem server.pem")


def test_the_first_example_prints_what_it_shows(operator):
    [block] = blocks("Access", "console")
    token, server, client, output = block.replace("$ ", "").splitlines()
    await_log(operator.start(f"{SERVER.splitlines()[0]}\n{token}\n{server}"), "listening on")
    assert operator.run(client).stdout == output + "\n"


def test_a_renewed_certificate_needs_no_change_in_clients(operator):
    server = operator.start(SERVER)
    await_log(server, "listening on")
    old = (operator.directory / "server.pem").read_text()
    operator.must(SERVER.splitlines()[0])
    new = (operator.directory / "server.pem").read_text()
    server.send_signal(signal.SIGHUP)
    await_log(server, "reloaded the settings")

    shown = operator.run(
        f"openssl s_client -alpn h2 -connect 127.0.0.1:{operator.ports['localhost']} </dev/null")
    assert new != old and new in shown.stdout
    operator.must(CLIENT)


def test_client_certificates(operator, package):
    await_log(operator.start(SERVER, flags="--tls-client-ca ca.pem"), "listening on")
    assert "UNAVAILABLE" in operator.run(CLIENT).stdout
    operator.must(CLIENT_WITH_CERTIFICATE)
    operator.must(with_certificate(CLIENT))
    assert greeting_in_python(package, operator, "localhost:7420",
                              "cert_file=shop.pem", "key_file=shop.key") == "hello\n"


@pytest.mark.parametrize("client_certificates", [False, True])
def test_a_cluster(operator, package, client_certificates):
    operator.must(CLUSTER_FILES)
    assert modes(operator.directory, "a.key", "cluster.secret", "shop.token") == {0o600}
    servers = []
    for name, host in MEMBERS.items():
        machine = operator.directory / name
        machine.mkdir()
        for file in (f"{name}.key", f"{name}.pem", "ca.pem", "cluster.secret", "tokens"):
            shutil.copy(operator.directory / file, machine)
        command = re.sub(r"(--node|--tls-cert|--tls-key) a\b", rf"\1 {name}", MEMBER)
        servers.append(operator.start(command, host, machine,
                                      "--tls-client-ca ca.pem" if client_certificates else ""))
    for server in servers:
        await_log(server, " leads term ")

    client, files = CLUSTER_CLIENT, []
    if client_certificates:
        operator.must(CLIENT_WITH_CERTIFICATE.splitlines()[0])
        client = with_certificate(client)
        files = ["cert_file=shop.pem", "key_file=shop.key"]
    operator.must(client)
    for host in MEMBERS.values():
        assert greeting_in_python(package, operator, f"{host}:7420", *files) == "hello\n"
