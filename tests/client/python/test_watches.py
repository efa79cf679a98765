"""Watches: whole transactions, and no gap or repeat whatever happens to the connection."""

import asyncio
import itertools
import shutil
import threading

import pytest

import baton
import baton.aio
from baton import Change, Event, EventKind, Operation
from support import MIB, eventually


def put(key, value):
    return Event(EventKind.PUT, key, value, None)


def versions(watch, count):
    return [change.version for change in itertools.islice(watch, count)]


def test_a_change_is_one_transaction_within_the_range(db):
    db.put("p/before", "")
    with db.watch(prefix="p/") as watch:
        first = db.apply([Operation.put("p/b", ""), Operation.add("p/a", 5),
                          Operation.put("outside", ""), Operation.delete("p/before")])
        second = db.put("p/c", "3")
        assert next(watch) == Change(first.version, (
            put(b"p/a", b"5"), put(b"p/b", b""), Event(EventKind.DELETE, b"p/before", None, None)))
        assert next(watch) == Change(second.version, (put(b"p/c", b"3"),))


def test_one_key_and_its_expiry(db):
    with db.watch("k") as watch:
        db.put("k\0", "")
        db.put("k", "v", ttl=0.05)
        (written,), (expired,) = next(watch).events, next(watch).events
    assert (written.key, written.value) == (b"k", b"v") and written.expires_at is not None
    assert expired == Event(EventKind.EXPIRE, b"k", None, None)


def test_a_scan_hands_over_while_others_write(db, threads):
    adds = [threads.submit(db.add, "n", 1) for _ in range(500)]
    adds[50].result()
    scan = db.scan()
    seen = int(next(scan).value)
    with db.watch(after=scan.version) as watch:
        sums = [int(change.events[0].value) for change in itertools.islice(watch, 500 - seen)]
    assert sums == list(range(seen + 1, 501))


def test_version_covers_only_what_was_returned(db):
    start = db.scan().version
    written = [db.add("n", 1).version for _ in range(5)]
    with db.watch(after=start) as watch:
        assert watch.version < written[0]
        assert versions(watch, 2) == written[:2]
    assert versions(db.watch(after=watch.version), 3) == written[2:]


def test_silence_gives_none_or_progress_marks(db):
    quiet, marked = db.watch("k"), db.watch("k", progress=0.1)
    elsewhere = db.put("other", "")
    assert quiet.next(timeout=0.05) is None
    mark = next(change for change in marked if change.version >= elsewhere.version)
    assert mark.events == () and marked.version >= mark.version
    written = db.put("k", "v")
    assert quiet.next(timeout=60).version == written.version


@pytest.mark.parametrize("end", ["kill", "stop"])
def test_it_resumes_across_a_restart(server, db, end):
    with db.watch() as watch:
        written = [db.add("n", 1).version for _ in range(20)]
        seen = versions(watch, 5)
        getattr(server, end)()
        while change := watch.next(timeout=0.1):
            seen.append(change.version)
        server.start()
        written += [db.add("n", 1).version for _ in range(20)]
        assert seen + versions(watch, 40 - len(seen)) == written


def test_it_resumes_through_many_cuts(db, relay, unlucky, threads):
    with unlucky.watch() as watch:
        writing = threads.submit(lambda: [db.add("n", 1).version for _ in range(200)])
        seen = []
        for _ in range(20):
            seen += versions(watch, 10)
            relay.cut()
    assert seen == writing.result()
    assert relay.connections > 1


def test_a_large_transaction_cut_halfway_arrives_whole_and_once(db, relay, unlucky):
    names = [b"k%02d" % number for number in range(60)]
    with unlucky.watch() as watch:
        relay.cut_after(4 * MIB)
        with db.transaction() as txn:
            for name in names:
                txn.put(name, bytes(100_000))
        after = db.put("after", "")
        assert [event.key for event in next(watch).events] == names
        assert next(watch).version == after.version
    assert relay.connections == 2


def test_history_that_the_server_lacks_is_an_error(server, db):
    written = db.put("k", "v")
    with pytest.raises(baton.HistoryGone):
        db.watch(after=written.version + 2**40)

    watch = db.watch(after=db.put("k", bytes(MIB)).version)
    server.kill()
    shutil.rmtree(server.data)
    server.start()
    for _ in range(2):
        with pytest.raises(baton.HistoryGone):
            next(watch)


def test_the_search_for_a_lost_server_can_be_limited(server, db):
    watch = db.watch(resume_timeout=0.1)
    server.kill()
    with pytest.raises(baton.Unavailable, match="resume_timeout"):
        next(watch)


@pytest.mark.parametrize("server_is_up", [True, False])
def test_another_thread_can_end_the_iteration(server, db, threads, server_is_up):
    closed, orphaned = db.watch(), db.watch()
    if not server_is_up:
        server.kill()
    iterations = [threads.submit(list, watch) for watch in (closed, orphaned)]
    eventually(iterations[1].running)
    closed.close()
    assert iterations[0].result() == [] and closed.closed
    db.close()
    with pytest.raises(baton.Unavailable, match="closed"):
        iterations[1].result()


def test_a_dropped_watch_leaves_no_thread(db):
    before = set(threading.enumerate())
    watch = db.watch()
    assert set(threading.enumerate()) - before
    del watch
    eventually(lambda: set(threading.enumerate()) <= before)


def test_polling_a_quiet_watch_leaves_nothing_behind(server, db):
    async def poll():
        async with baton.aio.Client(server.address) as client:
            watch = await client.watch(progress=3600)
            for _ in range(20):
                assert await watch.next(timeout=0.001) is None
            return len(watch._stream._next._wakers)

    watch = db.watch(progress=3600)
    for _ in range(20):
        assert watch.next(timeout=0.001) is None
    assert (len(watch._core._stream._next._wakers), asyncio.run(poll())) == (0, 0)
