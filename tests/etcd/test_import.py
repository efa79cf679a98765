"""`baton-server import-etcd` moves a running etcd's keys and leases in."""

import subprocess
import threading
from contextlib import ExitStack

import pytest

from api import COMPACTED, EVERYTHING, PATIENCE, put, refused, unchanged
from servers import Baton, Etcd, reserve_address, tool
from support import MIB, SERVER, eventually
from users import fill, put_briefly

pytestmark = pytest.mark.baton_only


@pytest.fixture
def target(tmp_path):
    """A server that has yet to start."""
    with ExitStack() as cleanup:
        yield cleanup.push(Baton(tmp_path / "target"))


def attempt(endpoint, target, *flags):
    command = [SERVER, "import-etcd", "--from", endpoint, "--data-dir", target.data, *flags]
    return subprocess.run(command, capture_output=True, text=True)


def move_in(etcd, target, *flags):
    done = attempt(etcd.endpoint, target, *flags)
    assert done.returncode == 0, done.stderr
    target.start()
    return target.connect()


def fails(endpoint, target, *flags):
    """Returns the message. Nothing may be left that a server would take for the data."""
    done = attempt(endpoint, target, *flags)
    assert done.returncode > 0, done.stderr
    if target.data.exists():
        started = subprocess.run(
            [SERVER, "--listen", "127.0.0.1:0", "--data-dir", target.data],
            capture_output=True, text=True, timeout=PATIENCE)
        assert "import that did not finish" in started.stderr
    return done.stderr


def test_keys_and_leases_arrive_as_they_were(etcd, target):
    old = etcd.connect()
    leases = [old.grant(3600), old.LeaseGrant(ID=-5, TTL=7200).ID, old.grant(9000)]
    fill(old, b"many/", 5000)
    fill(old, b"leased/", 3, lease=leases[0])
    for n, key in enumerate([b"\0", b"\xff\xff", b"empty", b"many/00007", b"\0", b"gone"]):
        old.write(key, b"\0" * (n != 2), lease=leases[1] * (n % 2))
    for n in range(6):
        old.write(b"large/%d" % n, bytes([n]) * MIB)
    old.DeleteRange(key=b"gone")
    before = old.Range(**EVERYTHING)

    db = move_in(etcd, target)
    for _ in ("after the import", "and after a restart"):
        after = db.Range(**EVERYTHING)
        assert after.count == before.count and after.header.revision >= before.header.revision
        assert [new.key for new, kv in zip(after.kvs, before.kvs) if new != kv] == []
        assert sorted(lease.ID for lease in db.LeaseLeases().leases) == sorted(leases)
        for lease in leases:
            new, shown = (side.LeaseTimeToLive(ID=lease, keys=True) for side in (db, old))
            assert (new.grantedTTL, sorted(new.keys)) == (shown.grantedTTL, sorted(shown.keys))
        target.kill()
        target.start()
        db = target.connect()
    assert old.revision() == before.header.revision
    db.LeaseRevoke(ID=leases[0])
    assert db.Range(**EVERYTHING, count_only=True).count == before.count - 3


def test_clients_carry_on_with_the_revisions_that_they_know(etcd, target):
    old = etcd.connect()
    created, written = old.write(b"a", b"1"), old.write(b"a", b"2")
    _, last = put_briefly(old, b"brief")
    db = move_in(etcd, target)
    eventually(lambda: not db.read(b"brief"))

    stream = db.watch(key=b"a", prev_kv=True)
    swap = db.Txn(compare=[unchanged(b"a", written)], success=[put(b"a", b"3")])
    (event,) = stream.events(1)
    assert event.kv.mod_revision == swap.header.revision > last
    assert (event.kv.create_revision, event.kv.version) == (created, 3)
    assert (event.prev_kv.value, event.prev_kv.mod_revision) == (b"2", written)
    # The past has not come along, and must not look empty.
    with refused(*COMPACTED):
        db.read(b"a", revision=created)
    assert db.watch(key=b"a", start_revision=written).receive().compact_revision > written


def test_a_busy_etcd_is_copied_at_one_revision(etcd, target, threads):
    old, done = etcd.connect(), threading.Event()
    fill(old, b"m/", 5000)

    def write():
        while not done.is_set():
            old.Txn(success=[put(b"a"), put(b"z")])

    old.Txn(success=[put(b"a"), put(b"z")])
    writer = threads.submit(write)
    try:
        db = move_in(etcd, target)
    finally:
        done.set()
    writer.result()
    assert db.read(b"a").mod_revision == db.read(b"z").mod_revision


def test_an_empty_etcd(etcd, target):
    db = move_in(etcd, target)
    assert db.contents() == {} and db.write(b"a") > 1


def test_an_etcd_with_certificates_and_users(credentials, target, tmp_path):
    with Etcd(tmp_path / "etcd", "--cert-file", credentials.server_cert,
              "--key-file", credentials.server_key, "--trusted-ca-file", credentials.ca,
              "--client-cert-auth", "--bcrypt-cost", "4", scheme="https") as etcd:
        etcd.connect(credentials.tls).write(b"a", b"1")
        for line in ["user add root:secret", "user grant-role root root", "user add ada:secret",
                     "auth enable"]:
            subprocess.run([tool("etcdctl"), f"--endpoints=https://{etcd.endpoint}",
                            "--cacert", credentials.ca, "--cert", credentials.cert,
                            "--key", credentials.key, "--command-timeout=60s", "--dial-timeout=60s",
                            *line.split()], env={}, check=True)
        right, wrong = tmp_path / "right", tmp_path / "wrong"
        right.write_text("secret\n")
        wrong.write_text("guess\n")
        tls = ["--ca", credentials.ca, "--cert", credentials.cert, "--key", credentials.key]

        def as_user(name, password):
            return [*tls, "--user", name, "--password-file", password]

        assert etcd.endpoint in fails(etcd.endpoint, target, *tls[:2])
        assert "authentication failed" in fails(etcd.endpoint, target, *as_user("root", wrong))
        wrong.write_text("secret \n")
        assert "spaces around" in fails(etcd.endpoint, target, *as_user("root", wrong))
        assert "permission denied" in fails(etcd.endpoint, target, *as_user("ada", right))
        assert "missing" in fails(etcd.endpoint, target, *as_user("root", tmp_path / "missing"))
        assert move_in(etcd, target, *as_user("root", right)).contents() == {b"a": b"1"}


def test_an_etcd_that_is_not_there(target):
    with ExitStack() as cleanup:
        address = reserve_address(cleanup)
        assert address in fails(address, target)


def test_a_key_that_is_too_long_stops_the_import(etcd, target):
    old = etcd.connect()
    old.Txn(success=[put(b"a"), put(b"k" * 20_000)])
    assert "--max-key-size" in fails(etcd.endpoint, target)
    assert move_in(etcd, target, "--max-key-size", "32KiB").contents() == old.contents()


def test_a_directory_with_data_is_left_alone(etcd, target):
    etcd.connect().write(b"theirs")
    target.start()
    target.connect().write(b"ours")
    assert attempt(etcd.endpoint, target).returncode > 0
    target.kill()
    done = attempt(etcd.endpoint, target)
    assert done.returncode > 0 and str(target.data) in done.stderr
    target.start()
    assert list(target.connect().contents()) == [b"ours"]
