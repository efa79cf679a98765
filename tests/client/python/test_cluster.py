"""Following the leader of three real servers, through handovers, kills and pauses."""

import asyncio
import itertools
import socket

import pytest

import baton
import baton.aio
from baton._internal import nodes
from cluster_support import PATIENT, Load, increment, name_of, roles
from support import MIB, Cluster, Relay, Server, await_figure, contents, eventually, holding

quick_elections = pytest.mark.parametrize("flags", [()], ids=["quick"])
stops_no_node = pytest.mark.usefixtures("shared_cluster")


@pytest.fixture
def flags():
    return PATIENT


@pytest.fixture(scope="module")
def shared_cluster(tmp_path_factory):
    """It saves the wait for a first election."""
    with Cluster(tmp_path_factory.mktemp("shared"), *PATIENT) as cluster:
        yield cluster


@pytest.fixture
def cluster(request, tmp_path, flags):
    if "shared_cluster" in request.fixturenames:
        cluster = request.getfixturevalue("shared_cluster")
        with baton.Client(cluster.addresses) as db:
            db.clear(everything=True)
        yield cluster
    else:
        with Cluster(tmp_path, *flags) as cluster:
            yield cluster


@pytest.fixture
def db(cluster):
    with baton.Client(cluster.addresses) as client:
        yield client


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    """Or a busy machine could make an election outlast the client's five seconds."""
    monkeypatch.setattr("baton._internal.backoff.PATIENCE_SECONDS", 60)


def test_a_rolling_restart_under_load_fails_nothing_and_counts_exactly(cluster, db, threads):
    def add_in_a_transaction(_):
        with db.transaction() as txn:
            txn.add("transaction", 1)

    async def gather(txn):
        await asyncio.gather(txn.get("a"), txn.add("gathered", 1), txn.get("b"))

    other = baton.aio.Client(", ".join(cluster.addresses))
    with Load(
        threads,
        add=lambda _: db.add("add", 1),
        run=lambda _: db.run(lambda txn: increment(txn, "run")),
        transaction=add_in_a_transaction,
        gathered=lambda _: asyncio.run(other.run(gather)),
        reads=lambda _: (db.get("add"), db.get("add", stale=True), db.admin.status()),
    ) as load:
        for place in (0, 0, 1):  # The leader, its successor, and a follower.
            load.await_progress()
            node = roles(cluster)[place]
            node.stop()
            load.await_progress()
            node.start()
    asyncio.run(other.close())
    del load.counts["reads"]
    assert contents(db) == {key: str(count) for key, count in load.counts.items()}


@quick_elections
def test_killing_the_leader_under_load_with_ids_loses_and_doubles_nothing(cluster, db, threads):
    with Load(
        threads,
        add=lambda id: db.add("add", 1, idempotency_id=id),
        apply=lambda id: db.apply([baton.Operation.add("apply", 1)], idempotency_id=id),
        run=lambda id: db.run(lambda txn: increment(txn, "run"), idempotency_id=id),
        reads=lambda _: db.count(),
    ) as load:
        load.await_progress()
        roles(cluster)[0].kill()
        load.await_progress()
    del load.counts["reads"]
    assert contents(db) == {key: str(count) for key, count in load.counts.items()}


@stops_no_node
def test_only_a_write_with_an_id_is_sent_again_once_it_may_have_run(cluster, db, threads):
    leader, follower, _ = roles(cluster)
    with Relay(leader.address) as relay, baton.Client([relay.address, follower.address]) as unlucky:
        unlucky.ping()
        relay.drop_replies()
        plain = threads.submit(unlucky.add, "plain", 1)
        in_run = threads.submit(unlucky.run, lambda txn: txn.add("in run", 1))
        with_id = threads.submit(unlucky.add, "with id", 1, idempotency_id="id")
        eventually(lambda: db.count() == 3)
        relay.cut()
        assert [type(call.exception()) for call in (plain, in_run)] == [baton.OutcomeUnknown] * 2
        assert with_id.result().replayed
    assert contents(db) == {"plain": "1", "in run": "1", "with id": "1"}


@stops_no_node
def test_a_write_stays_in_doubt_if_the_client_cannot_send_it_again(cluster, db, threads, tmp_path):
    leader, follower, _ = roles(cluster)
    token = tmp_path / "token"
    token.write_text("any")
    security = baton.Security(token_file=str(token))
    with Relay(leader.address) as relay, baton.Client(
            [relay.address, follower.address], security=security) as unlucky:
        unlucky.ping()
        relay.drop_replies()
        write = threads.submit(unlucky.add, "key", 1, idempotency_id="in doubt")
        eventually(lambda: db.count() == 1)
        token.unlink()
        relay.cut()
        assert isinstance(write.exception(), baton.OutcomeUnknown)


@stops_no_node
def test_a_handover_resends_what_has_not_run_and_fails_an_open_transaction(cluster, db, threads):
    def add_blindly():
        with db.transaction(lock_timeout=60) as txn:
            txn.add("k", 1)

    _, follower, _ = roles(cluster)
    holder = holding(db, "k")
    waiting = [threads.submit(db.add, "k", 1), threads.submit(add_blindly),
               threads.submit(db.run, lambda txn: (txn.get("other"), increment(txn, "k")))]
    await_figure(db, "lock_waiters", 3)
    name = name_of(cluster, follower)
    assert db.admin.transfer_leadership(name).leader == name
    assert [call.exception() for call in waiting] == [None] * 3
    assert waiting[2].result().retries >= 1
    holder.put("k", "lost")
    with pytest.raises(baton.Unavailable):
        holder.commit()
    assert contents(db) == {"k": "3"}


@quick_elections
def test_a_watch_a_lease_a_lock_and_a_scan_survive_a_failover(cluster, db, threads):
    for n in range(24):  # More than the network's buffers hold.
        db.put(f"large/{n:02}", bytes(MIB // 2))
    leader, *_ = roles(cluster)
    with db.watch("n") as watch, db.lease(60) as lease, db.lock("lock", ttl=60) as lock:
        db.put("leased", "", lease=lease.id)
        contender = threads.submit(db.lock, "lock", ttl=60)
        eventually(lambda: db.count(prefix="lock/") == 2)
        scan = db.scan(prefix="large/")
        db.delete("large/23")
        with Load(threads, n=lambda id: db.add("n", 1, idempotency_id=id)) as load:
            load.await_progress()
            leader.kill()
            load.await_progress()

        changes = itertools.islice(watch, load.counts["n"])
        assert [int(change.events[0].value) for change in changes] == [
            n + 1 for n in range(load.counts["n"])]
        assert [entry.key for entry in scan] == [b"large/%02d" % n for n in range(24)]
        assert lease.alive and db.renew_lease(lease.id).key_count == 1
        lock.run(lambda txn: txn.put("fenced", ""))
        assert not contender.done()
    with contender.result() as successor:
        assert successor.version > lock.version
    assert db.get("leased") is None


@quick_elections
def test_a_paused_leader_is_left_behind(cluster, db):
    leader, *_ = roles(cluster)
    db.ping()
    with db.watch("k") as watch, leader.frozen():
        with pytest.raises(baton.OutcomeUnknown, match="gone silent"):  # Long before a keepalive.
            db.put("in doubt", "")
        assert db.put("k", "v").version == next(watch).version


@quick_elections
def test_without_a_quorum_only_stale_reads_and_reports_work(cluster, db, threads, monkeypatch):
    def read(txn):
        return txn.get("k").value

    first = db.put("k", "old").version
    db.put("k", "new")
    for n in range(3):
        db.put(f"large/{n}", bytes(MIB))
    leader, follower, survivor = roles(cluster)
    with baton.Client(survivor.address) as near:
        eventually(lambda: near.get("large/2", stale=True))
    leader.kill()
    follower.kill()

    monkeypatch.undo()
    with baton.Client([leader.address, follower.address, survivor.address]) as db:
        hopeless = [threads.submit(call) for call in (
            lambda: db.get("k"), lambda: db.put("k", "never"), lambda: db.run(read),
            lambda: db.run(lambda txn: txn.put("k", "never"), idempotency_id="id"))]
        assert db.get("k", stale=True).value == b"new"
        assert len(list(db.scan(stale=True))) == 4
        assert db.run(read, read_only=True, stale=True).value == b"new"
        assert db.get("k", at=first).value == b"old" and db.count(at=first) == 1
        assert db.run(read, read_only=True, at=first).value == b"old"
        assert [event.value for event in db.history("k", until=first)] == [b"old"]
        with pytest.raises(baton.DeadlineExceeded):
            db.put("k", "never", timeout=0.1)
        assert db.admin.status().figures
        eventually(lambda: db.admin.cluster().leader is None)
        for call in hopeless:
            assert type(call.exception(timeout=60)) is baton.Unavailable
            assert "found no leader" in str(call.exception())


@quick_elections
def test_a_timeout_waits_out_a_restart_of_every_node(cluster, db, threads, monkeypatch):
    monkeypatch.setattr("baton._internal.backoff.PATIENCE_SECONDS", 0)
    with baton.Client(cluster.addresses, timeout=100) as timed, Load(
        threads,
        add=lambda id: timed.add("add", 1, idempotency_id=id),
        run=lambda id: timed.run(lambda txn: increment(txn, "run"), idempotency_id=id),
        reads=lambda _: (timed.count(), timed.mget(["add"], stale=True), timed.admin.status()),
    ) as load:
        for end in (Server.kill, Server.stop):
            load.await_progress()
            for step in (end, Server.start):
                for node in cluster.nodes.values():
                    step(node)
        load.await_progress()
    monkeypatch.undo()
    del load.counts["reads"]
    assert contents(db) == {key: str(count) for key, count in load.counts.items()}


def test_one_follower_is_enough_to_find_the_leader_and_reports_on_itself(cluster, db):
    leader, follower, _ = roles(cluster)
    with baton.Client(follower.address) as single:
        holder = holding(single, "k")
        assert single.admin.transactions().total == 0
        with baton.Client([follower.address, leader.address]) as listed:
            (open,) = listed.admin.transactions().oldest
            listed.admin.cancel(open.id)
        with pytest.raises(baton.Aborted):
            holder.commit()

        for value in "123":  # The follower may not have these yet.
            version = single.put("k", value).version
            assert single.get("k", at=version).value == value.encode()
            version = single.put("k", value).version
            with single.transaction(read_only=True, at=version) as txn:
                assert txn.get("k").version == version
        with pytest.raises(baton.OutOfRange):
            single.get("k", at=version + 10**9)
        with pytest.raises(baton.OutOfRange):
            single.run(lambda txn: txn.get("k"), read_only=True, at=version + 10**9)

        follower.kill()
        assert single.get("k", stale=True).value == b"3"  # From the leader that it learned of.


def test_an_idle_client_of_only_the_leader_learns_of_its_successor(cluster, db):
    leader, follower, _ = roles(cluster)
    with baton.Client(leader.address) as single:
        single.ping()
        db.admin.transfer_leadership(name_of(cluster, follower))
        known = single._core._session.endpoint.nodes
        eventually(lambda: known.target(nodes.Route.LEADER).address == follower.address)
        leader.kill()
        assert single.add("n", 1).value == 1


def test_an_idle_client_of_only_the_leader_goes_on_once_that_has_stopped(cluster):
    leader, _, _ = roles(cluster)
    with baton.Client(leader.address) as single:
        single.ping()
        leader.stop()
        assert single.add("n", 1).value == 1


@stops_no_node
def test_a_leader_that_cannot_be_reached_is_used_through_a_follower(cluster, db, monkeypatch):
    leader, follower, other = roles(cluster)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        # As behind NAT, where the members' own addresses lead nowhere.
        monkeypatch.setattr(nodes, "parse_member_address",
                            lambda _: "127.0.0.1:%d" % unused.getsockname()[1])
        with baton.Client(follower.address) as outside:
            outside.run(lambda txn: increment(txn, "n"))
            db.admin.transfer_leadership(name_of(cluster, other))
            assert outside.add("n", 1).value == 2
        with baton.Client([follower.address, leader.address, other.address]) as outside:
            with outside.transaction(lock_keys=["n"]):  # It has found the leader in its list.
                assert outside.admin.transactions().total == 1


@stops_no_node
def test_members_are_added_and_removed(cluster, db, tmp_path):
    leader, follower, _ = roles(cluster)
    with Server(tmp_path / "alone") as alone, baton.Client(alone.address) as client:
        assert client.admin.cluster() == baton.reports.Cluster(None, 0, ())
        client.put("k", "v")
        assert client.get("k", stale=True).value == b"v"
        with pytest.raises(baton.InvalidArgument, match="alone"):
            client.admin.transfer_leadership("a")
        with pytest.raises(baton.InvalidArgument, match="read_only"):
            client.transaction(stale=True)
        alone.kill()

        with baton.Client([alone.address, follower.address]) as client:  # The first is down.
            added = client.admin.add_member("d", alone.address).members[-1]
            assert (added.name, added.address, added.role) == ("d", alone.address, "standby")
            assert [member.name for member in client.admin.remove_member("d").members] == [*"abc"]
            with pytest.raises(baton.InvalidArgument):
                client.admin.transfer_leadership("d")
