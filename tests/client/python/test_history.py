"""Reads of the past, metadata, the history of keys, and compaction."""

import dataclasses
import pickle
import time
from datetime import datetime, timedelta, timezone

import pytest

import baton
from baton import Entry, Event, EventKind, Metadata, Operation
from support import MIB, Server, contents, eventually

NOW = pytest.approx(0, abs=600)


def story(events):
    return [(e.key, e.previous and e.previous.value, e.value) for e in events]


def time_of_last_change(db, key):
    """Returns once any further commit would be stamped later."""
    stamp = next(db.history(key)).time
    eventually(lambda: time.time() > stamp + 0.002)
    return datetime.fromtimestamp(stamp, timezone.utc)


def test_every_read_can_look_back_across_a_restart(server, db):
    then = db.apply([Operation.put("a", "1"), Operation.put("b", "1")]).version
    db.apply([Operation.put("a", "2"), Operation.delete("b"), Operation.put("c", "2"),
              Operation.put("d", "2")])
    server.kill()
    server.start()
    with baton.Client(server.address) as db:
        assert (db.get("b", at=then), db.get("c", at=then)) == (Entry(b"b", b"1", then), None)
        assert db.get("a", at=then - 1) is None
        assert contents(db, at=then) == {"a": "1", "b": "1"}
        assert (db.count(at=then), db.count(), db.scan(at=then).version) == (2, 3, then)
        with db.transaction(read_only=True, at=then) as txn:
            assert (txn.get("a").value, contents(txn), txn.count()) == (
                b"1", {"a": "1", "b": "1"}, 2)
        assert txn.committed.version == then
        run = db.run(lambda txn: txn.get("b").value, read_only=True, at=then)
        assert (run.value, run.version) == (b"1", then)


def test_a_point_can_be_a_time_in_any_zone_or_so_long_ago(db):
    db.put("k", "1")
    first = time_of_last_change(db, "k")
    db.put("k", "2")
    second = time_of_last_change(db, "k")
    assert db.get("k", at=first.astimezone(timezone(timedelta(hours=-7)))).value == b"1"
    assert db.get("k", at=second - timedelta(microseconds=1)).value == b"1"
    assert db.get("k", at=second).value == b"2"
    assert db.get("k", at=timedelta(0)).value == b"2"
    assert story(db.history("k", after=first, until=timedelta(0))) == [(b"k", b"1", b"2")]


def test_the_future_is_out_of_range(db):
    newest = db.put("k", "v").version
    for at in (newest + 2**40, datetime.now(timezone.utc) + timedelta(days=1)):
        with pytest.raises(baton.OutOfRange):
            db.get("k", at=at)


@pytest.mark.parametrize("reverse", [False, True])
def test_the_pages_of_a_past_scan_share_a_snapshot(db, reverse):
    keys = [b"k%02d" % number for number in range(12)]
    for key in keys:
        db.put(key, bytes(MIB // 4))
    time_of_last_change(db, keys[-1])
    scan = db.scan(at=timedelta(0), reverse=reverse, limit=11)
    db.clear(prefix="k")
    assert [entry.key for entry in scan] == sorted(keys, reverse=reverse)[:11]


def test_every_read_tells_the_metadata(db):
    created = db.put("k", "1").version
    db.add("k", 1)
    with pytest.raises(baton.ConditionFailed) as failure:
        db.put("k", "", if_absent=True)
    for read in (db.get("k"), next(db.scan()), next(db.scan(keys_only=True)), next(db.history("k")),
                 db.transaction().get("k"), db.apply([Operation.get("k")]).results[0],
                 failure.value.current, pickle.loads(pickle.dumps(db.get("k")))):
        assert read.metadata == Metadata(created, 2, None, None)
    db.delete("k")
    again = db.put("k", "").version
    assert db.get("k").metadata == Metadata(again, 1)
    assert db.get("k", at=created).metadata == Metadata(created, 1)


def test_details_stay_out_of_comparisons_and_patterns(db):
    version = db.put("k", "v").version
    entry, event = db.get("k"), next(db.history("k"))
    assert {entry, event} == {Entry(b"k", b"v", version), Event(EventKind.PUT, b"k", b"v", None)}
    assert Entry.__match_args__ == ("key", "value", "version", "expires_at", "ttl")
    assert Event.__match_args__ == ("kind", "key", "value", "expires_at")
    assert dataclasses.replace(entry, value=b"").metadata == entry.metadata


def test_a_key_comes_newest_first_and_a_range_in_commit_order(db):
    first = db.put("p/b", "").version
    second = db.apply([Operation.put("p/b", "2"), Operation.put("p/a", "2"),
                       Operation.put("q", "2")]).version
    third = db.delete("p/b").version
    events = list(db.history("p/b"))
    assert story(events) == [(b"p/b", b"2", None), (b"p/b", b"", b"2"), (b"p/b", None, b"")]
    assert [(event.kind, event.version) for event in events] == [
        (EventKind.DELETE, third), (EventKind.PUT, second), (EventKind.PUT, first)]
    assert (events[0].previous.version, events[0].time - time.time()) == (second, NOW)
    assert list(db.history("p/b", limit=2)) == events[:2]
    assert story(db.history(prefix="p/", after=first, until=second)) == [
        (b"p/a", None, b"2"), (b"p/b", b"", b"2")]
    assert [event.key for event in db.history()] == [b"p/b", b"p/a", b"p/b", b"q", b"p/b"]
    assert list(db.history("never")) == []


def test_the_writer_is_the_label_and_filters(server, db):
    for label in ("shop", "café\n"):
        with baton.Client(server.address, label=label) as writer:
            writer.put("k", label)
    db.put("k", "unlabelled")
    assert [event.writer for event in db.history("k")] == ["", "caf%C3%A9%0A", "shop"]
    for writer, value in (("shop", "shop"), ("café\n", "café\n"), ("caf%C3%A9%0A", "café\n"),
                          ("", "unlabelled")):
        assert [event.value.decode() for event in db.history(writer=writer)] == [value]


def test_a_long_history_comes_whole_and_can_be_closed(db):
    versions = [db.put("k", bytes(MIB // 2)).version for _ in range(10)]
    assert [event.version for event in db.history(prefix="k")] == versions
    with db.history("k") as history:
        assert next(history).version == versions[-1]
    assert list(history) == []


def test_a_watch_tells_time_writer_and_on_request_previous(server):
    with baton.Client(server.address, label="shop") as db:
        db.put("k", "1")
        plain, full = db.watch("k"), db.watch("k", with_previous=True)
        version = db.put("k", "2", ttl=0.01).version
        (bare,), (put,), (expiry,) = next(plain).events, next(full).events, next(full).events
    for event in (bare, put):
        assert (event.version, event.writer, event.time - time.time()) == (version, "shop", NOW)
    assert story([bare, put, expiry]) == [(b"k", None, b"2"), (b"k", b"1", b"2"),
                                          (b"k", b"2", None)]
    assert (expiry.kind, expiry.writer) == (EventKind.EXPIRE, "")


def test_compaction_raises_the_floor(db):
    first, second, third = (db.put("k", value).version for value in "123")
    assert db.admin.compact(second) == second
    assert db.admin.compact(first) == second
    assert db.get("k", at=second).value == b"2"
    assert story(db.history("k")) == [(b"k", b"2", b"3")]
    for gone in (lambda: db.get("k", at=first), lambda: db.scan(at=first),
                 lambda: db.count(at=first), lambda: db.history("k", after=first),
                 lambda: db.run(lambda txn: txn.get("k"), read_only=True, at=first)):
        with pytest.raises(baton.HistoryGone):
            gone()
    with pytest.raises(baton.OutOfRange):
        db.admin.compact(third + 2**40)


def test_without_durability_there_is_no_past(tmp_path):
    with Server(tmp_path / "server", "--durability", "none") as server:
        with baton.Client(server.address) as db:
            first = db.put("k", "1").version
            db.put("k", "2")
            with pytest.raises(baton.HistoryGone):
                db.get("k", at=first)


@pytest.mark.parametrize("kind, cause, call", [
    (TypeError, "at must be a version, a datetime or", lambda db: db.get("k", at=time.time())),
    (TypeError, "at must be a version", lambda db: db.count(at=True)),
    (TypeError, "until must be a version", lambda db: db.history(until="1h")),
    (TypeError, "writer must be", lambda db: db.history(writer=5)),
    (baton.InvalidArgument, "without a time zone", lambda db: db.scan(at=datetime.now())),
    (baton.InvalidArgument, "not be negative", lambda db: db.get("k", at=-timedelta(hours=1))),
    (baton.InvalidArgument, "read_only=True", lambda db: db.transaction(at=0)),
    (baton.InvalidArgument, "not both", lambda db: db.history("k", prefix="p")),
    (baton.InvalidArgument, "key is empty", lambda db: db.history("")),
    (baton.OutOfRange, "at must be from 0", lambda db: db.get("k", at=-1)),
    (baton.OutOfRange, "limit must be from 1", lambda db: db.history(limit=0)),
    (baton.OutOfRange, "version must be from 0", lambda db: db.admin.compact(-1)),
])
def test_bad_arguments_are_refused_with_their_cause(closed_db, kind, cause, call):
    with pytest.raises(kind, match=cause):
        call(closed_db)
