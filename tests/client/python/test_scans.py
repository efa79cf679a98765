"""Scans: bounds, pages, snapshots and memory."""

import pytest

import baton
from baton import Locking, Operation
from support import await_figure, python

VALUE = bytes(100_000)  # About ten to a page.


def keys(scan):
    return [entry.key for entry in scan]


def fill(db, count):
    names = [b"k%04d" % number for number in range(count)]
    with db.transaction() as txn:
        for name in names:
            txn.put(name, VALUE)
    return names


@pytest.fixture(params=["alone", "in a transaction"])
def reader(request, db):
    return db if request.param == "alone" else db.transaction()


def test_bounds(db, reader):
    db.apply(Operation.put(key, "v") for key in (b"a\xff", b"a\xff\x01", "b", "p1", "p2", "q"))
    assert keys(reader.scan(prefix=b"a\xff")) == [b"a\xff", b"a\xff\x01"]
    assert keys(reader.scan(prefix="p", reverse=True)) == [b"p2", b"p1"]
    assert keys(reader.scan(start="b", end="p2")) == [b"b", b"p1"]
    assert keys(reader.scan(prefix="p", start="p2")) == [b"p2"]
    assert keys(reader.scan(prefix="z")) == []
    assert [entry.value for entry in reader.scan(limit=2, keys_only=True)] == [b"", b""]


def test_pages_join_up(db, reader):
    names = fill(db, 35)
    assert keys(reader.scan()) == names
    assert keys(reader.scan(prefix="k", reverse=True)) == names[::-1]
    for limit in (10, 11, 12, 22, 34):
        assert keys(reader.scan(limit=limit)) == names[:limit]


def test_a_page_can_end_on_the_longest_key(db, reader):
    names = [bytes([letter]) * 16384 for letter in b"abc"]
    for name in names:
        db.put(name, VALUE * 10)
    assert keys(reader.scan()) == names
    assert keys(reader.scan(reverse=True)) == names[::-1]


def test_all_pages_are_one_snapshot(db, reader):
    names = fill(db, 200)
    scan = reader.scan()
    cleared = db.clear(everything=True)
    entries = list(scan)
    assert keys(entries) == names
    assert entries[0].version <= scan.version < cleared.version


def test_read_committed_keeps_its_snapshot_across_pages(db):
    names = fill(db, 30)
    scan = db.transaction(isolation=baton.Isolation.READ_COMMITTED).scan()
    db.clear(everything=True)
    assert keys(scan) == names


def test_a_locking_scan_locks_every_page(db):
    fill(db, 30)
    with db.transaction() as txn:
        assert len(keys(txn.scan(locking=Locking.WAIT))) == len(db.admin.locks().locks) == 30


def test_a_scan_cannot_outlast_its_transaction(db):
    fill(db, 30)
    with db.transaction() as txn:
        scan = txn.scan()
    with pytest.raises(baton.InvalidArgument, match="already ended"):
        list(scan)


def test_a_broken_scan_never_looks_complete(db, relay, unlucky):
    fill(db, 100)
    relay.cut_after(7_000_000)
    scan = unlucky.scan()
    for _ in range(2):
        with pytest.raises(baton.Unavailable):
            list(scan)


def test_a_slow_reader_holds_little_and_leaving_frees_the_snapshot(server, db, importable):
    fill(db, 600)
    growth = python("-c", f"""if True:
        import baton, re, time
        def peak():
            return int(re.search(r"VmHWM:(.*)kB", open("/proc/self/status").read())[1]) * 1024
        db = baton.Client({server.address!r})
        db.ping()
        before = peak()
        scan = db.scan()
        time.sleep(0.5)
        assert sum(1 for _ in scan) == 600
        print(peak() - before)
    """)
    assert int(growth) < 600 * len(VALUE) / 2

    with db.scan() as scan:
        next(scan)
        await_figure(db, "snapshots", 1)
    await_figure(db, "snapshots", 0)
    for _ in db.scan():
        break
    await_figure(db, "snapshots", 0)
