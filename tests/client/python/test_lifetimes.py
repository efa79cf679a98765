"""Setting, changing and reading lifetimes."""

import time
from datetime import datetime, timedelta, timezone

import pytest

import baton
from baton import Operation
from support import eventually

HOUR = pytest.approx(3600, abs=60)


def test_every_read_tells_the_lifetime(db):
    db.put("k", "1", ttl=timedelta(hours=1))
    with pytest.raises(baton.ConditionFailed) as failure:
        db.put("k", "2", if_absent=True)
    for read in (db.get("k"), next(db.scan()), db.transaction().get("k"), failure.value.current,
                 db.apply([Operation.get("k")]).results[0], db.add("k", 1, ttl=5)):
        assert (read.ttl, read.expires_at - time.time()) == (HOUR, HOUR)
    db.put("k", "1")
    assert (db.get("k").ttl, db.get("k").expires_at) == (None, None)


def test_an_absolute_time_survives_a_copy(db):
    moment = datetime(2100, 1, 2, 3, 4, 5, 678_000, timezone.utc)
    db.put("a", "", expires_at=moment)
    db.put("b", "", expires_at=db.get("a").expires_at)
    assert datetime.fromtimestamp(db.get("b").expires_at, timezone.utc) == moment


def test_a_lifetime_below_a_millisecond_is_still_one(db):
    db.put("k", "", ttl=0.0001)
    eventually(lambda: db.get("k") is None)


def test_expire_changes_only_the_lifetime(db):
    version = db.put("k", "v").version
    changed = db.expire("k", 3600, if_version=version, idempotency_id="id")
    assert (db.get("k").value, db.get("k").ttl) == (b"v", HOUR)
    assert db.expire("k", 3600, if_version=version, idempotency_id="id") == baton.Commit(
        changed.version, replayed=True)
    for refused in (lambda: db.expire("k", 1, if_version=version), lambda: db.expire("no", 1)):
        with pytest.raises(baton.ConditionFailed):
            refused()
    db.expire("k", None)
    assert db.get("k").ttl is None


def test_transactions_and_one_shots_set_lifetimes(db):
    db.put("old/txn", "")
    db.put("old/apply", "")
    with db.transaction() as txn:
        txn.put("put/txn", "", ttl=3600)
        txn.add("add/txn", 1, ttl=3600)
        txn.expire("old/txn", 3600)
    db.apply([Operation.put("put/apply", "", ttl=3600), Operation.add("add/apply", 1, ttl=3600),
              Operation.expire("old/apply", 3600)])
    assert [entry.ttl for entry in db.scan()] == [HOUR] * 6
