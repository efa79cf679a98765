"""Leases, kept by hand and in the background, and delayed keys."""

import asyncio
import threading
import time
from datetime import timedelta

import pytest

import baton
import baton.aio
from baton import EventKind, Locking, Operation
from support import await_renewal, contents, eventually

HOUR = pytest.approx(3600, abs=120)


def test_a_lease_holds_keys_from_every_kind_of_put_and_ends_in_one_commit(db):
    lease = db.grant_lease(timedelta(hours=1))
    assert (lease.ttl, lease.left, lease.key_count) == (3600, HOUR, 0)
    db.put("a", "", lease=lease.id)
    db.apply([Operation.put("b", "", lease=lease.id), Operation.put("free", "")])
    db.run(lambda txn: txn.put("c", "", lease=lease.id))
    assert [entry.metadata.lease for entry in db.scan()] == [lease.id] * 3 + [None]
    shown = db.show_lease(lease.id)
    assert (shown.id, shown.key_count, shown.keys) == (lease.id, 3, (b"a", b"b", b"c"))
    assert db.renew_lease(lease.id).left == HOUR

    with db.watch() as watch:
        commit = db.revoke_lease(lease.id)
        change = next(watch)
    assert (change.version, [e.key for e in change.events]) == (commit.version, [b"a", b"b", b"c"])
    assert contents(db) == {"free": ""}


def test_a_lease_that_has_ended_fails_every_use(db):
    id = db.grant_lease(0.01).id
    eventually(lambda: db.leases() == [])
    for use in (db.renew_lease, db.revoke_lease, db.show_lease,
                lambda id: db.put("k", "", lease=id),
                lambda id: db.apply([Operation.put("k", "", lease=id)]),
                lambda id: db.run(lambda txn: txn.put("k", "", lease=id))):
        with pytest.raises(baton.ConditionFailed):
            use(id)
    assert db.count() == 0


def test_the_listing_has_every_lease(server):
    async def main():
        async with baton.aio.Client(server.address) as db:
            granted = await asyncio.gather(*(db.grant_lease(3600) for _ in range(2500)))
            assert [lease.id for lease in await db.leases()] == sorted(g.id for g in granted)

    asyncio.run(main())


def test_a_kept_lease_is_renewed_through_a_restart_until_its_block_ends(server, db):
    with db.lease(6) as lease:
        db.put("k", "v", lease=lease.id)
        server.kill()
        server.start()
        with baton.Client(server.address) as other:
            await_renewal(other, lease.id)
            assert other.get("k").value == b"v"
        assert (lease.ttl, lease.alive, lease.wait_ended(timeout=0)) == (6, True, False)
    assert (db.get("k"), lease.alive, lease.wait_ended()) == (None, False, True)
    lease.revoke()


def test_a_kept_lease_is_in_doubt_while_the_server_is_silent(server, db):
    with db.lease(0.3) as lease, server.frozen():
        eventually(lambda: not lease.alive)


def test_a_kept_lease_learns_that_it_has_ended(db):
    with db.lease(6) as lease:
        db.revoke_lease(lease.id)
        assert lease.wait_ended() and not lease.alive


def test_a_revocation_waits_for_no_absent_server_and_goes_on(server, db):
    with db.lease(600) as lease:
        db.put("k", "", lease=lease.id)
        server.kill()
    server.start()
    with baton.Client(server.address) as other:
        eventually(lambda: other.get("k") is None)


def test_dropping_a_lease_or_closing_its_client_revokes_it(server, db):
    db.ping()
    before = set(threading.enumerate())
    db.lease(600)
    eventually(lambda: db.leases() == [] and set(threading.enumerate()) <= before)

    with baton.Client(server.address) as client:
        kept, by_hand = client.lease(600), client.grant_lease(600)
    eventually(lambda: [lease.id for lease in db.leases()] == [by_hand.id])
    assert not kept.alive


def test_keys_expire_with_a_lease_that_nobody_renews(db):
    with db.watch() as watch:
        lease = db.grant_lease(4)
        db.apply(Operation.put(key, "", lease=lease.id) for key in "ab")
        assert [[event.kind for event in next(watch).events] for _ in range(2)] == [
            [EventKind.PUT] * 2, [EventKind.EXPIRE] * 2]


def test_a_delayed_key_is_hidden_only_from_skip_locked(db):
    db.put("job/1", "", delay=3600)
    db.apply([Operation.put("job/2", "", delay=timedelta(hours=1))])
    db.run(lambda txn: txn.put("job/3", "", delay=3600))
    db.put("job/4", "", delay=0.2)
    assert [e.metadata.delayed_until - time.time() for e in db.scan(end="job/4")] == [HOUR] * 3
    with db.transaction() as txn:
        assert [job.key for job in txn.scan(locking=Locking.SKIP_LOCKED, wait=60)] == [b"job/4"]
    db.put("job/1", "", delay=0)
    assert db.get("job/1").metadata.delayed_until is None


@pytest.mark.parametrize("kind, cause, call", [
    (TypeError, "ttl must be seconds", lambda db: db.lease(None)),
    (TypeError, "id must be an int, not str", lambda db: db.renew_lease("7")),
    (TypeError, "delay must be seconds", lambda db: db.put("k", "", delay="")),
    (baton.InvalidArgument, "ttl must be positive", lambda db: db.grant_lease(0)),
    (baton.InvalidArgument, "delay must be positive", lambda db: db.put("k", "", delay=-1)),
    (baton.InvalidArgument, "neither `ttl`", lambda db: db.put("k", "", lease=7, ttl=1)),
    (baton.OutOfRange, "id must be from 1", lambda db: db.put("k", "", lease=0)),
])
def test_bad_arguments_are_refused_with_their_cause(closed_db, kind, cause, call):
    with pytest.raises(kind, match=cause):
        call(closed_db)
