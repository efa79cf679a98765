"""What docs/cluster.md gives operators: the script that starts three servers, and the alarms."""

import os
import random
import re
import shutil
import signal
import socket
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest

from pages import ROOT, table

PROGRAMS = Path(os.environ.get("BATON_TEST_PROGRAMS", ROOT / "build/bin")).resolve()
RULES = (ROOT / "deploy/prometheus/cluster-alerts.yml").read_text()
RULE_TESTS = ROOT / "tests/docs/cluster_alerts.yml"
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("BATON_")}


@pytest.fixture
def port():
    """The first of the script's six, below those that the kernel gives to other tests."""
    while True:
        first = random.randrange(20000, 30000)
        with ExitStack() as sockets:
            try:
                for offset in (0, 1, 10, 11, 20, 21):
                    sockets.enter_context(socket.socket()).bind(("127.0.0.1", first + offset))
            except OSError:
                continue
        return first


def script(port, folder):
    return [ROOT / "scripts/run-cluster", "--port", str(port), "--dir", folder,
            "--programs", PROGRAMS]


@contextmanager
def cluster(port, folder):
    """Gives the members' addresses, and ends with Ctrl-C."""
    with subprocess.Popen(script(port, folder), env=ENVIRONMENT, stdout=subprocess.PIPE, text=True,
                          preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as run:
        try:
            yield run.stdout.readline().strip().split(",")
        finally:
            run.send_signal(signal.SIGINT)
    assert run.returncode == 0


def shell(address, *words):
    return subprocess.check_output([PROGRAMS / "baton", "--address", address, *words],
                                   env=ENVIRONMENT, text=True)


def test_the_script_runs_three_servers_that_keep_their_data(port, tmp_path):
    with cluster(port, tmp_path) as addresses:
        shell(addresses[0], "put", "greeting", "hello")
    with cluster(port, tmp_path) as addresses:
        assert [shell(address, "get", "greeting") for address in addresses] == ["hello\n"] * 3


def test_the_script_stops_the_others_if_one_cannot_start(port, tmp_path):
    with socket.create_server(("127.0.0.1", port + 20)):
        run = subprocess.run(script(port, tmp_path), env=ENVIRONMENT, capture_output=True,
                             text=True)
    assert run.returncode == 1
    assert "c did not start" in run.stderr and "already in use" in run.stderr
    socket.create_server(("127.0.0.1", port)).close()


def test_a_member_serves_the_input_of_every_alarm(port, tmp_path):
    with cluster(port, tmp_path):
        with build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port + 1}/metrics") as reply:
            served = re.findall(r"^# TYPE (\w+)", reply.read().decode(), re.MULTILINE)
    assert set(re.findall(r"baton_\w+", RULES)) <= set(served)


def test_every_alarm_is_tested_and_explained():
    alarms = re.findall(r"- alert: (\w+)", RULES)
    assert re.findall(r"alertname: (\w+)\n +exp_alerts:\n", RULE_TESTS.read_text()) == alarms
    assert [row[0] for row in table((ROOT / "docs/cluster.md").read_text(), "Alarms")] == alarms


def test_alarms_fire_under_promtool():
    promtool = shutil.which("promtool") or shutil.which(ROOT / "build/tools/usr/bin/promtool")
    if not promtool:
        pytest.skip("there is no promtool; scripts/test fetches it")
    subprocess.run([promtool, "test", "rules", RULE_TESTS], check=True)
