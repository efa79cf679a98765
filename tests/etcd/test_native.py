"""The same keys, leases and locks through etcd's API and through Baton's own Python client."""

import importlib
import shutil
import subprocess

import grpc
import pytest

from api import COMPACTED, EVERYTHING, changes, delete, get, pb, put, refused, unchanged
from support import ROOT, eventually
from users import await_contenders, increment

pytestmark = pytest.mark.baton_only


@pytest.fixture(scope="module")
def baton(tmp_path_factory):
    """The package, with its compiled contract."""
    stage = tmp_path_factory.mktemp("stage")
    shutil.copytree(ROOT / "client/python/src/baton", stage / "baton")
    subprocess.run(["protoc", f"-I{ROOT}/proto", f"--python_out={stage}",
                    *ROOT.glob("proto/baton/v1/*.proto")], check=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(stage)
        yield importlib.import_module("baton")


@pytest.fixture
def native(baton, server):
    with baton.Client(server.address) as client:
        yield client


def test_revisions_are_versions(db, native):
    lease = db.LeaseGrant(ID=7, TTL=3600).ID
    created = native.put("a", "1").version
    written = db.write(b"a", b"2", lease=lease)
    entry = native.get("a")
    assert (entry.value, entry.version) == (b"2", written)
    assert (entry.metadata.created, entry.metadata.writes, entry.metadata.lease) == (created, 2, 7)
    added = native.add("a", 40).version
    assert db.read(b"a") == pb.KeyValue(key=b"a", value=b"42", create_revision=created,
                                        mod_revision=added, version=3, lease=lease)
    assert native.get("a", at=written).value == db.read(b"a", revision=written).value == b"2"


def test_each_side_watches_the_others_transactions(db, native):
    stream = db.watch(**EVERYTHING)
    first = native.run(lambda txn: [txn.put("b", "2"), txn.put("a", "1")]).version
    assert changes(stream.receive().events) == [(b"a", b"1", first), (b"b", b"2", first)]
    second = db.Txn(success=[delete(b"a"), put(b"c", b"3")]).header.revision
    with native.watch(start="a", after=first) as watch:
        change = next(iter(watch))
    assert (change.version, [(event.kind.name, event.key) for event in change.events]) == (
        second, [("DELETE", b"a"), ("PUT", b"c")])


def test_a_lifetime_ends_as_a_delete(db, native):
    stream = db.watch(key=b"a", prev_kv=True)
    native.put("a", "1", ttl=0.05)
    written, expired = stream.events(2)
    assert (expired.type, expired.prev_kv) == (pb.Event.DELETE, written.kv)


def test_batons_own_records_stay_hidden(db, native):
    stream = db.watch(**EVERYTHING)
    native.grant_lease(3600)
    native.put("a", "1", idempotency_id="once")
    assert db.Range(**EVERYTHING).count == db.DeleteRange(**EVERYTHING).deleted == 1
    assert [event.kv.key for event in stream.events(2)] == [b"a", b"a"]
    assert native.put("a", "1", idempotency_id="once").replayed
    assert len(db.LeaseLeases().leases) == 1 and stream.drain()[0] == []


def test_leases_are_shared(db, native):
    theirs, ours = native.grant_lease(3600).id, db.grant(7200)
    db.write(b"a", lease=theirs)
    native.put("b", "", lease=ours)
    assert (db.renew(theirs).TTL, native.renew_lease(ours).ttl) == (3600, 7200)
    db.LeaseRevoke(ID=theirs)
    assert list(db.contents()) == [b"b"]
    native.revoke_lease(ours)
    assert db.contents() == {}


def test_compactions_are_shared(baton, db, native):
    revisions = [db.write(b"a") for _ in range(4)]
    db.Compact(revision=revisions[1])
    with pytest.raises(baton.HistoryGone):
        native.get("a", at=revisions[0])
    native.admin.compact(revisions[3])
    with refused(*COMPACTED):
        db.read(b"a", revision=revisions[2])
    with refused(*COMPACTED):  # Its own event has gone.
        db.read(b"a", revision=revisions[3])
    assert db.read(b"a", revision=revisions[3] + 1).version == 4


def test_swaps_transactions_and_adds_lose_no_update(db, native, threads):
    def transact():
        native.run(lambda txn: txn.put("n", str(int(txn.get("n").value) + 1)))

    db.write(b"n", b"0")
    ways = [lambda: increment(db, b"n"), transact, lambda: native.add("n", 1)] * 2
    list(threads.map(lambda way: [way() for _ in range(25)], ways))
    assert db.contents() == {b"n": b"150"}


def test_a_swap_waits_for_a_transactions_lock(db, native):
    revision = db.write(b"a")
    with native.transaction(lock_keys=["a"]) as txn:
        swap = db.begin("Txn", compare=[unchanged(b"a", revision)], success=[put(b"a", b"swap")])
        eventually(lambda: native.admin.status().figures["lock_waiters"] == 1)
        assert db.read(b"a").mod_revision == revision
        txn.put("a", "transaction")
    assert not swap.result().succeeded


def test_a_follower_waits_for_a_slow_join_as_long_as_its_client_does(baton, cluster):
    leader, follower, _ = cluster.roles()
    db = follower.connect()
    lease = db.grant()
    key = b"job/%x" % lease
    with baton.Client(leader.address) as native, native.transaction(lock_keys=[key]):
        joining = db.begin("Lock", name=b"job", lease=lease)
        with pytest.raises(grpc.FutureTimeoutError):
            joining.result(timeout=3.5)  # Longer than a node waits for a leader.
    assert joining.result().key == key


def test_a_txn_that_only_reads_waits_for_no_lock(db, native):
    revision = db.write(b"a")
    with native.transaction(lock_keys=["a"]) as txn:
        txn.put("a", "uncommitted")
        assert txn.get("a").value == b"uncommitted"
        answer = db.Txn(compare=[unchanged(b"a", revision)], success=[get(**EVERYTHING)])
    assert answer.responses[0].response_range.kvs[0].mod_revision == revision


def test_a_txn_that_only_reads_sees_one_moment(db, threads):
    def move():
        for n in range(300):
            db.Txn(success=[put(b"a", b"%d" % n), put(b"z", b"%d" % n)])

    db.Txn(success=[put(b"a"), put(b"z")])
    mover = threads.submit(move)
    while not mover.done():
        answer = db.Txn(success=[get(b"a"), *[get(b"m")] * 100, get(b"z")])
        first, last = (answer.responses[end].response_range.kvs[0] for end in (0, -1))
        assert first.mod_revision == last.mod_revision == answer.header.revision
    mover.result()


@pytest.mark.parametrize("lease", [0xbeef, -5])
def test_both_kinds_of_client_queue_at_one_lock(baton, db, native, lease):
    with native.lock("job", ttl=3600):
        waiter = db.begin("Lock", name=b"job", lease=db.LeaseGrant(ID=lease, TTL=3600).ID)
        await_contenders(db, b"job", 2)
        assert not waiter.done()
    key = waiter.result().key
    with pytest.raises(baton.LockTimeout):
        native.lock("job", timeout=0)
    db.Unlock(key=key)
    with native.campaign("job", "ada", ttl=3600):
        assert db.Leader(name=b"job").kv.value == b"ada"
