"""Stages the package with its compiled contract, and gives each test a real server."""

import atexit
import shutil
import socket
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support import ROOT, Relay, Server

STAGE = Path(tempfile.mkdtemp(prefix="baton-python-"))
atexit.register(shutil.rmtree, STAGE)
shutil.copytree(ROOT / "client/python/src/baton", STAGE / "baton")
subprocess.run(
    ["protoc", f"-I{ROOT}/proto", f"--python_out={STAGE}", *ROOT.glob("proto/baton/v1/*.proto")],
    check=True,
)
sys.path.insert(0, str(STAGE))

import baton  # noqa: E402


@pytest.fixture
def importable(monkeypatch):
    """Lets child processes import the package."""
    monkeypatch.setenv("PYTHONPATH", str(STAGE))


@pytest.fixture
def server(tmp_path):
    """One of the test's own, which it may kill."""
    with Server(tmp_path / "server") as server:
        yield server


@pytest.fixture
def db(server):
    with baton.Client(server.address) as client:
        yield client


@pytest.fixture
def closed_db():
    """For checks of arguments. A call that gets past them raises Unavailable, and dials nothing."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        client = baton.Client("127.0.0.1:%d" % listener.getsockname()[1])
        client.close()
        yield client


@pytest.fixture
def relay(server):
    with Relay(server.address) as relay:
        yield relay


@pytest.fixture
def unlucky(relay):
    """A connected client whose traffic goes through the relay."""
    with baton.Client(relay.address) as client:
        client.ping()
        yield client


@pytest.fixture
def threads():
    pool = ThreadPoolExecutor(16)
    yield pool
    pool.shutdown(wait=False)
