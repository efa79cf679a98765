"""Leases as time passes and servers restart."""

import time

import pytest

from api import EVERYTHING, LEASE_EXISTS, NO_LEASE, Stream, changes, pb, put, refused
from users import fill, put_briefly


def test_an_expiry_deletes_the_keys_in_one_revision(db):
    db.write(b"stays")
    lease, written = put_briefly(db, b"a", b"b", b"c")
    stream = db.watch(**EVERYTHING, start_revision=written + 1, prev_kv=True)
    events = stream.receive().events
    revision = events[0].kv.mod_revision
    assert [event.kv for event in events] == [
        pb.KeyValue(key=key, mod_revision=revision) for key in (b"a", b"b", b"c")]
    assert {(event.type, event.prev_kv.lease) for event in events} == {(pb.Event.DELETE, lease)}

    assert list(db.contents()) == [b"stays"]
    assert len(db.contents(revision=revision - 1)) == 4  # The past does not expire.
    assert (db.renew(lease).TTL, db.LeaseTimeToLive(ID=lease).TTL) == (0, -1)
    assert not db.LeaseLeases().leases
    with refused(*NO_LEASE):
        db.Put(key=b"a", lease=lease)
    assert db.LeaseGrant(ID=lease, TTL=3600).ID == lease


def test_a_renewal_gives_the_full_time_and_changes_no_key(db):
    lease = db.grant(3600)
    db.write(b"a", lease=lease)
    before = db.Range(key=b"a")
    time.sleep(2.5)
    assert db.LeaseTimeToLive(ID=lease).TTL <= 3598
    began = time.monotonic()
    assert db.renew(lease).TTL == 3600
    assert db.LeaseTimeToLive(ID=lease).TTL >= 3599 - (time.monotonic() - began)
    assert db.Range(key=b"a") == before


def test_one_stream_renews_many_leases_in_order(db):
    leases = [db.grant(3600), 404, db.grant(7200)] * 50
    stream = Stream(db, "LeaseKeepAlive")
    for lease in leases:
        stream.send(ID=lease)
    stream.finish()
    assert [(answer.ID, answer.TTL) for answer in iter(stream.receive, None)] == list(
        zip(leases, [3600, 0, 7200] * 50))


@pytest.mark.parametrize("ttl", [0, -7])
def test_a_lease_lasts_at_least_a_second(db, ttl):
    assert db.LeaseGrant(TTL=ttl).TTL == 1


def test_a_lease_lists_and_deletes_all_of_many_keys(db):
    lease = db.grant()
    keys = fill(db, b"long/" * 40, 2000, lease=lease)
    assert sorted(db.LeaseTimeToLive(ID=lease, keys=True).keys) == keys
    stream = db.watch(**EVERYTHING)
    revision = db.LeaseRevoke(ID=lease).header.revision
    assert changes(stream.receive().events) == [(key, None, revision) for key in keys]


def test_a_revocation_takes_every_put_that_it_lets_in(db):
    for _ in range(15):
        lease = db.grant()
        puts = [db.begin("Put", key=b"%d" % n, lease=lease) for n in range(8)]
        db.LeaseRevoke(ID=lease)
        errors = {(error.code(), error.details()) for call in puts if (error := call.exception())}
        assert errors <= {NO_LEASE} and db.contents() == {}


@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_leases_survive_a_restart(server, db, ending):
    kept, revoked = db.LeaseGrant(ID=7, TTL=3600).ID, db.grant()
    db.Txn(success=[put(b"a", lease=kept), put(b"b", lease=kept), put(b"c", lease=revoked)])
    db.write(b"b")
    db.LeaseRevoke(ID=revoked)
    _, written = put_briefly(db, b"brief")
    db.channel.close()
    getattr(server, ending)()
    server.start()

    db = server.connect()
    shown = db.LeaseTimeToLive(ID=kept, keys=True)
    assert (shown.grantedTTL, shown.keys) == (3600, [b"a"]) and shown.TTL > 3000
    assert db.LeaseTimeToLive(ID=revoked).TTL == -1
    with refused(*LEASE_EXISTS):
        db.LeaseGrant(ID=kept, TTL=1)
    assert db.grant() not in (kept, revoked)
    (expiry,) = db.watch(key=b"brief", start_revision=written + 1).events(1)
    assert expiry.type == expiry.DELETE
    db.LeaseRevoke(ID=kept)
    assert list(db.contents()) == [b"b"]


def test_a_restart_gives_a_lease_its_full_time_again(server, db):
    lease = db.grant(3600)
    time.sleep(2.5)
    db.channel.close()
    server.stop()
    began = time.monotonic()
    server.start()
    left = server.connect().LeaseTimeToLive(ID=lease).TTL
    assert left >= 3599 - (time.monotonic() - began)
