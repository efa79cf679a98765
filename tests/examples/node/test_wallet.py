"""Builds examples/node afresh, and runs it and the scenes of scenes.js against a real server."""

import os
import shutil
import subprocess
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest

from support import ROOT, SERVER, Relay, Server, eventually

HERE = Path(__file__).parent
SUCCESS = "were made once, and the others lacked the funds\n"


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    """A copy of the example, with its types generated and checked."""
    source, root = ROOT / "examples/node", tmp_path_factory.mktemp("repository")
    assert (source / "node_modules").is_dir(), "run scripts/test, or npm --prefix examples/node ci"
    copy = root / "examples/node"
    made = shutil.ignore_patterns("node_modules", "generated", "dist")
    shutil.copytree(source, copy, ignore=made)
    (copy / "node_modules").symlink_to(source / "node_modules")
    (root / "proto").symlink_to(ROOT / "proto")
    subprocess.run(["npm", "--prefix", copy, "run", "--silent", "build"], check=True)
    return copy


@pytest.fixture
def server(tmp_path):
    with Server(tmp_path / "server") as server:
        yield server


@contextmanager
def node(example, script, *arguments, ending="done\n"):
    """Runs a script that must succeed, and whose output must end so."""
    environment = {**os.environ, "NODE_PATH": f"{example}/dist:{example}/node_modules"}
    with subprocess.Popen(["node", script, *arguments], env=environment, stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
            output, _ = process.communicate()
        finally:
            process.kill()
    assert process.returncode == 0 and output.endswith(ending)


def wallet(example, address):
    return node(example, example / "dist/main.js", address, ending=SUCCESS)


def scene(example, name, address):
    return node(example, HERE / "scenes.js", name, address)


@contextmanager
def at_its_cue(process):
    """Holds a scene at its `cue()`."""
    assert process.stdout.readline() == "ready\n"
    yield
    print(file=process.stdin, flush=True)


def shell(server, *words):
    return subprocess.run([SERVER.with_name("baton"), "--address", server.address, *words],
                          stdout=subprocess.PIPE, text=True).stdout.strip()


class Tripwire(Relay):
    """Stalls where it would cut, until `go_on` is set. That keeps a client from finishing."""

    def __init__(self, target):
        super().__init__(target)
        self.tripped, self.go_on = threading.Event(), threading.Event()

    def cut(self):
        self.tripped.set()
        self.go_on.wait()
        super().cut()

    def __exit__(self, *exception):
        self.go_on.set()
        super().__exit__(*exception)


@contextmanager
def wallet_stalled_halfway(example, server):
    with Tripwire(server.address) as relay:
        relay.cut_after(30_000)
        with wallet(example, relay.address):
            assert relay.tripped.wait(60)
            assert int(shell(server, "count", "prefix", "example/wallet/journal/")) > 4
            yield
            relay.go_on.set()


def test_the_wallet_runs_again_on_what_it_left(example, server):
    for _ in range(2):
        with wallet(example, server.address):
            pass
    assert shell(server, "count") == shell(server, "count", "prefix", "example/")


def test_the_wallet_outlives_its_server(example, server):
    with wallet_stalled_halfway(example, server):
        server.kill()
        server.start()


def test_the_wallet_fails_if_its_books_are_wrong(example, server, capfd):
    with pytest.raises(AssertionError), wallet_stalled_halfway(example, server):
        shell(server, "put", "example/wallet/journal/~", '{"to":"ada","amount":"1"}')
    assert "the journal agrees" in capfd.readouterr().err


@pytest.mark.parametrize("name", [
    "repeats", "bad_payments", "numbers_beyond_doubles", "bytes_that_are_not_utf8",
    "the_retry_token_locks_the_key", "a_deadline_ends_a_wait_for_a_lock_without_doubt",
    "a_body_that_throws_frees_its_locks", "mistakes_are_not_repeated",
])
def test_scene(example, server, name):
    with scene(example, name, server.address):
        pass


@pytest.mark.parametrize("write", ["deposit", "commit", "write_without_an_id"])
def test_a_write_whose_reply_a_crash_loses_is_made_once(example, server, write):
    with Relay(server.address) as relay:
        with scene(example, f"{write}_whose_reply_is_lost", relay.address) as process:
            with at_its_cue(process):
                relay.drop_replies()
            eventually(lambda: shell(server, "get", "example/account/ada") == "5")
            server.kill()
            server.start()
    assert shell(server, "get", "example/account/ada") == "5"


@pytest.mark.parametrize("end", [Server.kill, Server.stop])
def test_a_transaction_waits_for_a_server_that_is_away(example, server, end):
    with scene(example, "transaction_through_a_restart", server.address) as process:
        with at_its_cue(process):
            end(server)
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(0.3)
        server.start()
    assert shell(server, "get", "example/account/ada") == "5"


def test_the_wait_for_a_server_ends_at_the_deadline(example, server):
    server.kill()
    with scene(example, "giving_up", server.address):
        pass


def test_the_traps_that_the_manual_lists_are_real(example):
    with node(example, HERE / "traps.js", ROOT / "proto"):
        pass
