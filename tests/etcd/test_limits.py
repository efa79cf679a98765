"""Limits and quotas hold as on the main port."""

import pytest

from api import EVERYTHING, Code, get, prefix, put, refused
from support import MIB, eventually
from users import until_served

pytestmark = pytest.mark.baton_only

NO_SPACE = (Code.RESOURCE_EXHAUSTED, "etcdserver: mvcc: database space exceeded")
TOO_MANY = (Code.RESOURCE_EXHAUSTED, "etcdserver: too many requests")


@pytest.mark.flags("--max-key-size", "1KiB", "--max-value-size", "4KiB",
                   "--max-transaction-keys", "10")
def test_the_servers_own_sizes_hold(db):
    db.write(bytes(1024), bytes(4096))
    for limit, operations in [("1KiB", [put(bytes(1025))]),
                              ("4KiB", [put(b"a"), put(b"b", bytes(4097))]),
                              ("10", [put(b"%d" % n) for n in range(11)])]:
        with refused(Code.INVALID_ARGUMENT) as caught:
            db.Txn(success=operations)
        assert f"limit of {limit}" in caught.value.details()
    assert len(db.contents()) == 1


@pytest.mark.flags("--max-memory", "96MiB")
def test_a_full_server_raises_an_alarm_until_keys_are_deleted(db):
    with refused(*NO_SPACE):
        for n in range(400):
            db.write(b"%d" % n, bytes(MIB // 2))
    (alarm,) = db.Alarm().alarms
    assert (alarm.alarm, alarm.memberID) == (1, db.Status().header.member_id)
    assert len(db.read(b"0").value) == MIB // 2
    assert db.DeleteRange(**EVERYTHING).deleted == n
    until_served(lambda: db.write(b"a", bytes(MIB // 2)))
    eventually(lambda: not db.Alarm().alarms)


@pytest.mark.flags("--max-calls", "64")
def test_a_greedy_connection_leaves_calls_for_others(server, db):
    greedy, streams = server.connect(), []
    with refused(*TOO_MANY):
        for _ in range(64):
            streams.append(greedy.watch(key=b"a"))
    revision = db.write(b"a")
    for stream in streams:
        assert stream.events(1)[0].kv.mod_revision == revision
        stream.close()
    until_served(lambda: greedy.write(b"a"))


@pytest.mark.flags("--max-calls", "64")
def test_the_watches_of_one_stream_count_as_calls(server, db):
    stream = server.connect().watches()
    answers = [stream.create(key=b"a") for _ in range(65)]
    assert (answers[0].canceled, answers[-1].canceled, answers[-1].watch_id) == (False, True, -1)
    assert "too many requests" in answers[-1].cancel_reason
    stream.send(cancel_request={"watch_id": 0})
    assert stream.receive().canceled
    eventually(lambda: not stream.create(key=b"a").canceled)
    db.watch(key=b"a")


@pytest.mark.flags("--max-memory", "256MiB")
def test_what_observers_keep_counts_against_their_connection(server, db):
    db.write(b"chief/0")
    for n in range(7):
        db.write(b"chief/k%d" % n, bytes(MIB))
    greedy, observers = server.connect(), []
    with refused(*TOO_MANY):
        for _ in range(40):
            observers.append(greedy.observe(b"chief"))
            observers[-1].receive()
    assert len(observers) > 1
    db.write(b"a")


@pytest.mark.flags("--max-memory", "256MiB")
@pytest.mark.parametrize("last", [get(b"b"), put(b"b")], ids=["reading", "writing"])
def test_the_reads_of_a_txn_are_limited_together(db, last):
    revision = max(db.write(b"a%d" % n, bytes(MIB)) for n in range(3))
    read = get(**prefix(b"a"), revision=revision)
    with refused(Code.INVALID_ARGUMENT) as caught:
        db.Txn(success=[read] * 100 + [last])
    assert "reply" in caught.value.details() and not db.read(b"b")
    db.Txn(success=[read, last])


@pytest.mark.flags("--max-connections", "4")
def test_connections_are_limited(server):
    clients = []
    with refused(*TOO_MANY):
        for _ in range(5):
            clients.append(server.connect())
            clients[-1].revision()
    for client in clients:
        client.channel.close()
    until_served(lambda: server.connect().revision())
