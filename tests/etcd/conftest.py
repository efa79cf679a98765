"""Gives each test a real server. To check the tests, --against-etcd makes that etcd 3.5."""

import os
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

pytest.register_assert_rewrite("api")

from api import WatchStream  # noqa: E402
from credentials import Credentials  # noqa: E402
from servers import LONG, Baton, Cluster, Etcd  # noqa: E402


def pytest_addoption(parser):
    parser.addoption("--against-etcd", action="store_true", help="test etcd in place of Baton")


def pytest_configure(config):
    WatchStream.must_ask_again = config.getoption("--against-etcd")


def pytest_runtest_setup(item):
    if item.config.getoption("--against-etcd") and (
            item.get_closest_marker("baton_only") or "cluster" in item.fixturenames):
        pytest.skip("this is about Baton alone")


@pytest.fixture
def server(request, tmp_path):
    """The server under test."""
    if request.config.getoption("--against-etcd"):
        server = Etcd(tmp_path / "server", "--experimental-watch-progress-notify-interval", "1s")
    else:
        flags = request.node.get_closest_marker("flags")
        server = Baton(tmp_path / "server", *(flags.args if flags else ()))
    with server:
        yield server


@pytest.fixture
def db(server):
    return server.connect()


@pytest.fixture
def cluster(tmp_path):
    with Cluster(tmp_path) as cluster:
        yield cluster


@pytest.fixture
def etcd(tmp_path):
    """A real etcd, to compare with or to import from."""
    with Etcd(tmp_path / "etcd") as etcd:
        yield etcd


@pytest.fixture
def credentials(tmp_path):
    return Credentials(tmp_path)


@pytest.fixture
def secure(credentials, tmp_path):
    """A server with TLS, client certificates and tokens."""
    with Baton(tmp_path / "secure", *credentials.flags) as server:
        yield server


@pytest.fixture
def seed(request):
    seed = int(os.environ.get("BATON_TEST_SEED", random.getrandbits(32) if LONG else 1))
    print(f"replay: {'BATON_TEST_LONG=1 ' * LONG}BATON_TEST_SEED={seed} /usr/bin/python3 -m pytest",
          f"{request.path}::{request.node.name}")
    return seed


@pytest.fixture
def threads():
    pool = ThreadPoolExecutor(16)
    yield pool
    pool.shutdown(wait=False)
