"""Three nodes, as the lead moves and nodes die."""

import threading

import grpc
import pytest

from api import COMPACTED, EVERYTHING, Code, Stream, changes, refused
from support import eventually
from users import await_contenders, increment

NO_LEADER = (Code.UNAVAILABLE, "etcdserver: no leader")


@pytest.fixture
def nodes(cluster):
    """The leader first."""
    return cluster.roles()


@pytest.fixture
def dbs(nodes):
    return [node.connect() for node in nodes]


def insistently(call, **fields):
    """As clients retry a read."""
    def attempt():
        try:
            return call(**fields)
        except grpc.RpcError as error:
            assert error.code() == Code.UNAVAILABLE

    return eventually(attempt)


def is_compacted(db, revision):
    """On that node itself."""
    try:
        db.revision(revision=revision, serializable=True)
    except grpc.RpcError as error:
        return error.details() == COMPACTED[1]


def test_every_node_describes_the_same_cluster(cluster, dbs):
    statuses = [node.connect().Status() for node in cluster.nodes]
    expected = {(status.header.member_id, name, f"http://{node.endpoint}")
                for status, name, node in zip(statuses, "abc", cluster.nodes)}
    assert len({status.header.member_id for status in statuses}) == 3
    assert len({status.header.cluster_id for status in statuses}) == 1
    for db in dbs:
        eventually(lambda: expected == {(member.ID, member.name, *member.clientURLs)
                                        for member in db.MemberList().members})
        # A call that is forwarded still names the node that took it.
        assert db.Put(key=b"a").header.member_id == db.Status().header.member_id
        assert not db.Alarm().alarms


def test_every_node_shows_an_acknowledged_write(dbs):
    streams = [db.watch(key=b"quiet") for db in dbs]
    for n in range(90):
        revision = dbs[n % 3].write(b"a")
        reader = n // 3 % 3
        if n % 2:
            assert dbs[reader].read(b"a", revision=revision).mod_revision == revision
        else:
            assert dbs[reader].read(b"a").mod_revision == revision
        assert streams[reader].drain()[1] >= revision


def test_swaps_and_locks_contend_across_nodes(dbs, threads):
    def work(db):
        lease = db.grant()
        for _ in range(10):
            increment(db, b"swapped")
            key = db.Lock(name=b"job", lease=lease).key
            db.write(b"locked", b"%d" % (int(db.read(b"locked").value) + 1))
            db.Unlock(key=key)

    dbs[0].write(b"locked", b"0")
    list(threads.map(work, dbs * 2))
    assert dbs[1].contents() == {b"locked": b"60", b"swapped": b"60"}


def test_moving_the_lead_disturbs_no_watch_lease_or_waiter(cluster, nodes, dbs):
    streams = [db.watch(key=b"a") for db in dbs]
    lease = dbs[0].grant()
    renewals = Stream(dbs[0], "LeaseKeepAlive")
    first = dbs[0].Campaign(name=b"chief", lease=lease).leader
    waiter = dbs[0].begin("Campaign", name=b"chief", lease=dbs[0].grant())
    await_contenders(dbs[0], b"chief", 2)
    before = dbs[1].Status()

    dbs[0].MoveLeader(targetID=before.header.member_id)
    assert cluster.roles()[0] is nodes[1] and dbs[1].Status().raftTerm > before.raftTerm
    revision = dbs[0].write(b"a")
    assert [changes(stream.events(1)) for stream in streams] == [[(b"a", b"", revision)]] * 3
    renewals.send(ID=lease)
    assert renewals.receive().TTL == 3600
    dbs[2].Resign(leader=first)
    assert waiter.result().leader.key == dbs[2].Leader(name=b"chief").kv.key


def test_a_quiet_watch_outlasts_a_compaction_and_then_a_new_leader(dbs):
    streams = [db.watch(key=b"quiet") for db in dbs]
    passed = dbs[0].write(b"other")
    dbs[0].Compact(revision=max(dbs[0].write(b"other") for _ in range(3)))
    for db in dbs:
        eventually(lambda: is_compacted(db, passed))
    dbs[0].MoveLeader(targetID=dbs[1].Status().header.member_id)
    revision = dbs[1].write(b"quiet")
    assert [changes(stream.events(1)) for stream in streams] == [[(b"quiet", b"", revision)]] * 3


def test_watches_and_reads_go_on_through_the_leaders_death(cluster, nodes, dbs, threads):
    lease, bound = dbs[1].grant(), dbs[1].write(b"old")
    dbs[1].write(b"leased", lease=lease)
    dbs[2].Compact(revision=bound)
    start = dbs[0].revision() + 1
    streams = [db.watch(**EVERYTHING, start_revision=start) for db in dbs[1:]]
    acknowledged, done = [], threading.Event()

    def write(db, reader, name):
        while not done.is_set():
            key = b"%s/%d" % (name, len(acknowledged))
            try:
                revision = db.write(key)
            except grpc.RpcError as error:
                assert error.code() == Code.UNAVAILABLE
                continue
            acknowledged.append((key, b"", revision))
            assert insistently(reader.read, key=key).mod_revision == revision

    def await_writes():
        goal = len(acknowledged) + 40
        eventually(lambda: len(acknowledged) > goal or any(writer.done() for writer in writers))

    writers = [threads.submit(write, *dbs[1:], b"x"), threads.submit(write, *dbs[:0:-1], b"y")]
    try:
        await_writes()
        nodes[0].kill()
        await_writes()
    finally:
        done.set()
    for writer in writers:
        writer.result()
    nodes[0].start()
    cluster.roles()
    revived = nodes[0].connect()
    streams.append(revived.watch(**EVERYTHING, start_revision=start))

    last = revived.write(b"last")
    stored = {kv.key: kv.mod_revision for kv in revived.Range(**EVERYTHING).kvs}
    histories = []
    for stream in streams:
        histories.append([])
        while (b"last", b"", last) not in histories[-1][-1:]:
            histories[-1] += changes(stream.receive().events)
    history = histories[0]
    assert histories == [history] * 3 and set(acknowledged) <= set(history)
    assert [revision for *_, revision in history] == sorted({revision for *_, revision in history})
    assert {key: revision for key, _, revision in history} == {
        key: revision for key, revision in stored.items() if revision >= start}
    for db in (revived, *dbs[1:]):
        assert db.LeaseTimeToLive(ID=lease, keys=True).keys == [b"leased"]
        with refused(*COMPACTED):
            db.read(b"old", revision=bound - 1)


def test_a_node_without_a_leader_says_so_and_serves_only_stale_reads(cluster, nodes, dbs):
    db, strict = dbs[1], nodes[1].connect(hasleader="true")
    lease, revision = db.grant(), db.write(b"a", b"1")
    eventually(lambda: db.revision(serializable=True) >= revision)
    stream, renewals = strict.watch(key=b"a"), Stream(strict, "LeaseKeepAlive")
    renewals.send(ID=lease)
    assert renewals.receive().TTL == 3600
    nodes[2].kill()
    nodes[0].kill()

    for call in [stream.receive, renewals.receive, lambda: strict.read(b"a", serializable=True),
                 lambda: strict.write(b"a"), lambda: strict.watch(key=b"a")]:
        with refused(*NO_LEADER):
            call()
    status = db.Status()
    assert (status.leader, status.errors) == (0, [NO_LEADER[1]])
    assert db.read(b"a", serializable=True).value == b"1"
    assert len(db.MemberList().members) == 3
    with refused(Code.UNAVAILABLE):
        db.read(b"a")

    nodes[0].start()
    assert insistently(strict.read, key=b"a").value == b"1"
