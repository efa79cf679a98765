"""The Lock and Election services."""

import time

import grpc
import pytest

from api import NO_LEASE, Code, pb, prefix, refused
from support import eventually
from users import await_contenders, put_briefly, until_served

NOT_LEADER = (Code.UNKNOWN, "election: not leader")
NO_LEADER = (Code.UNKNOWN, "election: no leader")


def queue_up(db, method, name, leases):
    """Starts a call with each lease, behind one holder. Returns their futures."""
    calls = []
    for lease in leases:
        calls.append(db.begin(method, name=name, lease=lease))
        await_contenders(db, name, len(calls) + 1)
    return calls


def test_a_lock_is_a_key_named_after_its_lease(db):
    db.LeaseGrant(ID=0xbeef, TTL=3600)
    held = db.Lock(name=b"job", lease=0xbeef)
    kv = db.read(b"job/beef")
    assert (held.key, kv.lease, kv.value) == (b"job/beef", 0xbeef, b"")
    assert held.header.revision >= kv.create_revision
    assert db.Lock(name=b"job", lease=0xbeef).key == held.key
    assert db.read(held.key).create_revision == kv.create_revision
    assert db.Unlock(key=held.key).header.revision > kv.create_revision
    assert db.contents() == {}
    db.Unlock(key=held.key)


def test_a_lock_without_a_lease_gets_one(db):
    lease = db.read(db.Lock(name=b"job").key).lease
    assert db.LeaseTimeToLive(ID=lease).grantedTTL == 60


@pytest.mark.parametrize("method", ["Lock", "Campaign"])
def test_a_missing_lease_is_refused(db, method):
    with pytest.raises(grpc.RpcError) as caught:
        getattr(db, method)(name=b"job", lease=404)
    assert caught.value.details() == NO_LEASE[1] and db.contents() == {}


def test_waiters_get_the_lock_in_the_order_that_they_came(db):
    key = db.Lock(name=b"job", lease=db.grant()).key
    waiters = queue_up(db, "Lock", b"job", [db.LeaseGrant(ID=n, TTL=3600).ID for n in (3, 1, 4, 2)])
    db.Lock(name=b"job2", lease=db.grant())
    while waiters:
        assert not any(waiter.done() for waiter in waiters)
        released = db.Unlock(key=key).header.revision
        held = waiters.pop(0).result()
        assert held.header.revision >= released
        key = held.key


def test_a_lock_excludes_its_contenders(server, db, threads):
    def work(client):
        lease = client.grant()
        for _ in range(15):
            key = client.Lock(name=b"job", lease=lease).key
            client.write(b"n", b"%d" % (int(client.read(b"n").value) + 1))
            client.Unlock(key=key)

    db.write(b"n", b"0")
    list(threads.map(work, [server.connect() for _ in range(6)]))
    assert db.contents() == {b"n": b"90"}


def test_a_lock_passes_on_when_its_holders_lease_runs_out(db):
    put_briefly(db, b"job/holder")
    key = db.Lock(name=b"job", lease=db.grant()).key
    assert list(db.contents()) == [key]


@pytest.mark.parametrize("method", ["Lock", "Campaign"])
def test_a_cancelled_waiter_leaves_the_queue_and_lets_nobody_jump_it(db, method):
    holder = db.grant()
    getattr(db, method)(name=b"job", lease=holder)
    second, third = queue_up(db, method, b"job", [db.grant(), db.grant()])
    second.cancel()
    await_contenders(db, b"job", 2)
    with pytest.raises(grpc.FutureTimeoutError):
        third.result(timeout=0.2)
    db.LeaseRevoke(ID=holder)
    third.result()


@pytest.mark.baton_only
def test_only_the_latest_call_with_a_lease_gives_up_its_place(db):
    held = db.Lock(name=b"job", lease=db.grant()).key
    lease = db.grant()
    (first,) = queue_up(db, "Lock", b"job", [lease])
    second = db.begin("Lock", name=b"job", lease=lease)
    eventually(lambda: db.read(b"job/%x" % lease).version == 2)
    first.cancel()
    with pytest.raises(grpc.FutureTimeoutError):
        second.result(timeout=0.2)
    assert len(db.contents()) == 2
    second.cancel()
    eventually(lambda: list(db.contents()) == [held])


@pytest.mark.baton_only
def test_a_holder_that_asks_again_and_gives_up_keeps_the_lock(cluster):
    db = cluster.roles()[1].connect()  # A follower takes long enough to be caught in between.
    lease = db.grant()
    db.Lock(name=b"job", lease=lease)
    (waiter,) = queue_up(db, "Lock", b"job", [db.grant()])
    for n in range(200):
        again = db.begin("Lock", name=b"job", lease=lease)
        time.sleep(n % 40 * 0.00005)
        again.cancel()
        time.sleep(0.005)
    assert not waiter.done()


@pytest.mark.baton_only
def test_a_second_call_that_gives_up_leaves_the_lock_that_the_first_just_got(cluster):
    leader, follower, _ = (node.connect() for node in cluster.roles())
    holder, lease = leader.grant(), leader.grant()
    for n in range(60):
        held = leader.Lock(name=b"job", lease=holder).key
        (first,) = queue_up(leader, "Lock", b"job", [lease])
        second = follower.begin("Lock", name=b"job", lease=lease)
        eventually(lambda: leader.read(b"job/%x" % lease).version == 2)
        second.cancel()
        time.sleep(n % 20 * 0.00002)
        leader.Unlock(key=held)
        time.sleep(0.01)
        if not first.exception():  # Or else the place was given up before its turn.
            assert leader.read(first.result().key)
            leader.Unlock(key=first.result().key)


@pytest.mark.baton_only
def test_a_call_that_is_cancelled_as_it_joins_leaves_no_key(cluster):
    db = cluster.roles()[1].connect()
    held = db.Lock(name=b"job", lease=db.grant()).key
    for n in range(100):
        joining = db.begin("Lock", name=b"job", lease=db.grant())
        time.sleep(n % 40 * 0.00005)
        joining.cancel()
    eventually(lambda: list(db.contents()) == [held])


@pytest.mark.baton_only
def test_a_call_that_is_cancelled_without_a_leader_never_joins(cluster):
    leader, follower, other = cluster.roles()
    db = follower.connect()
    lease = db.grant()
    before = db.revision()
    leader.kill()
    other.kill()
    joining = db.begin("Lock", name=b"job", lease=lease)
    time.sleep(0.2)
    joining.cancel()
    other.start()
    until_served(db.revision)
    time.sleep(0.3)
    assert not db.watch(**prefix(b"job/"), start_revision=before).drain()[0]


def test_a_waiter_whose_lease_ends_does_not_get_the_lock(db):
    key, lease = db.Lock(name=b"job", lease=db.grant()).key, db.grant()
    (waiter,) = queue_up(db, "Lock", b"job", [lease])
    db.LeaseRevoke(ID=lease)
    db.Unlock(key=key)
    with refused(Code.UNKNOWN, "mutex: session is expired"):
        waiter.result()


def test_a_leader_proclaims_and_resigns(db):
    with refused(*NO_LEADER):
        db.Leader(name=b"chief")
    lease = db.grant()
    leader = db.Campaign(name=b"chief", lease=lease, value=b"ada").leader
    kv = db.Leader(name=b"chief").kv
    assert (kv.key, kv.value) == (b"chief/%x" % lease, b"ada")
    assert leader == pb.LeaderKey(name=b"chief", key=kv.key, rev=kv.create_revision, lease=lease)

    revision = db.Proclaim(leader=leader, value=b"ada 2").header.revision
    kv = db.Leader(name=b"chief").kv
    assert (kv.value, kv.mod_revision, kv.lease) == (b"ada 2", revision, lease)
    assert db.Campaign(name=b"chief", lease=lease, value=b"ada 3").leader == leader
    assert db.Leader(name=b"chief").kv.value == b"ada 3"

    db.Resign(leader=leader)
    with refused(*NO_LEADER):
        db.Leader(name=b"chief")


def test_a_former_leader_cannot_touch_a_later_term(db):
    lease = db.grant()
    former = db.Campaign(name=b"chief", lease=lease, value=b"first").leader
    db.Resign(leader=former)
    db.Campaign(name=b"chief", lease=lease, value=b"second")
    with refused(*NOT_LEADER):
        db.Proclaim(leader=former, value=b"stale")
    db.Resign(leader=former)
    assert db.Leader(name=b"chief").kv.value == b"second"


@pytest.mark.parametrize("method", ["Proclaim", "Resign"])
def test_the_leader_key_is_required(db, method):
    with refused(Code.UNKNOWN, '"leader" field must be provided'):
        getattr(db, method)()


def test_an_observer_sees_each_leader_and_proclamation(db):
    early = db.observe(b"chief")
    first = db.Campaign(name=b"chief", lease=db.grant(), value=b"ada").leader
    assert early.receive().kv.value == b"ada"
    waiting = db.begin("Campaign", name=b"chief", lease=db.grant(), value=b"bob")
    await_contenders(db, b"chief", 2)
    late = db.observe(b"chief")
    assert late.receive().kv.value == b"ada"

    db.Proclaim(leader=first, value=b"ada 2")
    assert [observer.receive().kv.value for observer in (early, late)] == [b"ada 2"] * 2
    assert not waiting.done()
    db.LeaseRevoke(ID=first.lease)
    assert [observer.receive().kv.key for observer in (early, late)] == [
        waiting.result().leader.key] * 2


def test_candidates_lead_one_at_a_time(server, threads):
    def run(client):
        lease, terms = client.grant(), []
        for _ in range(10):
            won = client.Campaign(name=b"chief", lease=lease)
            assert client.Leader(name=b"chief").kv.key == won.leader.key
            began = client.Proclaim(leader=won.leader, value=b"mine").header.revision
            terms.append((won.leader.rev, began, client.Resign(leader=won.leader).header.revision))
        return terms

    terms = sorted(sum(threads.map(run, [server.connect() for _ in range(5)]), []))
    bounds = [revision for _, began, ended in terms for revision in (began, ended)]
    assert bounds == sorted(set(bounds))
