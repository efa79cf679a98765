"""Standalone calls, their arguments and errors, and batching."""

import pickle
from datetime import datetime, timedelta

import pytest

import baton
from baton import Condition, Entry, Operation
from baton._internal import responses
from baton._internal.exchange import Exchange
from baton.v1 import baton_pb2 as pb
from support import MIB, Server, await_figure, contents, holding


def test_every_byte_comes_back(db):
    every = bytes(range(256))
    commit = db.put(every, bytearray(every[::-1]))
    assert db.get(memoryview(every)) == Entry(every, every[::-1], commit.version)
    db.put("clé", "värde")
    assert db.get("clé".encode()).value == "värde".encode()


def test_an_empty_value_is_not_an_absent_one(db):
    put = db.put("k", "")
    assert db.get("k").value == b""
    assert db.delete("k").version > put.version
    assert db.get("k") is None


def test_a_failed_condition_tells_what_the_key_holds(db):
    version = db.put("k", "a", if_absent=True).version
    for refused in (
        lambda: db.put("k", "b", if_absent=True),
        lambda: db.put("k", "b", if_version=0),
        lambda: db.delete("k", if_version=version + 1),
    ):
        with pytest.raises(baton.ConditionFailed) as failure:
            refused()
        assert (failure.value.keys, failure.value.current) == ((b"k",), Entry(b"k", b"a", version))
    db.delete("k", if_version=version)
    with pytest.raises(baton.ConditionFailed) as failure:
        db.put("k", "b", if_version=version)
    assert failure.value.current is None


def test_counters(db):
    assert db.add("n", 2).value == 2
    assert db.add("n", -2, min=0).value == 0
    with pytest.raises(baton.ConditionFailed):
        db.add("n", -1, min=0)
    with pytest.raises(baton.ConditionFailed):
        db.add("n", 1, max=0)
    assert db.add("n", 2**63 - 1).value == 2**63 - 1
    with pytest.raises(baton.OutOfRange):
        db.add("n", 1)
    db.put("text", "abc")
    with pytest.raises(baton.NotANumber):
        db.add("text", 1)


def test_a_repeat_gets_the_first_answer(db):
    first = db.add("n", 5, idempotency_id="once")
    repeat = db.add("n", 5, idempotency_id="once")
    assert not first.replayed
    assert (repeat.value, repeat.version, repeat.replayed) == (5, first.version, True)
    with pytest.raises(baton.InvalidArgument, match="different request"):
        db.add("n", 6, idempotency_id="once")
    for name, write in {
        "put": lambda id: db.put("k", "v", idempotency_id=id),
        "delete": lambda id: db.delete("k", idempotency_id=id),
        "apply": lambda id: db.apply([Operation.add("n", 1)], idempotency_id=id),
    }.items():
        assert [write(name).replayed, write(name).replayed] == [False, True]


def test_count_and_clear(db):
    db.apply(Operation.put(key, "") for key in ("a", "p1", "p2", "q"))
    assert (db.count(), db.count(prefix="p"), db.count(start="p2", end="q")) == (4, 2, 1)
    cleared = db.clear(prefix="p")
    assert cleared.count == 2 and cleared.version > db.get("a").version
    assert db.clear(everything=True).count == 2


@pytest.mark.parametrize("bounds", [
    {"start": "b", "end": ""}, {"start": "", "end": "c"}, {"prefix": b"", "start": "b"},
    {"prefix": "b", "end": bytearray()},
], ids=str)
def test_an_empty_bound_never_widens_a_clear(db, bounds):
    db.apply(Operation.put(key, "") for key in "abc")
    for target in (db, db.transaction()):
        with pytest.raises(baton.InvalidArgument, match="is empty; for no bound"):
            target.clear(**bounds)
    assert (db.count(), db.count(start="b", end="")) == (3, 2)
    assert (db.clear(start="c").count, db.clear(end="b").count) == (1, 1)
    assert db.run(lambda txn: txn.clear(everything=True)).value == 1


@pytest.mark.parametrize("address, target", [
    ("localhost", "localhost:7420"),
    ("db-1.test:81", "db-1.test:81"),
    ("::1", "[::1]:7420"),
    ("[::1]", "[::1]:7420"),
    ("[fe80::1%lo]:81", "[fe80::1%lo]:81"),
    ("dns:///db.test", "dns:///db.test:7420"),
    ("ipv4:127.0.0.1,127.0.0.2:81", "ipv4:127.0.0.1:7420,127.0.0.2:81"),
    ("unix:///run/baton", "unix:///run/baton"),
    (" a.test , b.test:81,a.test:7420", "a.test:7420,b.test:81"),
    (("a.test", " ::1"), "a.test:7420,[::1]:7420"),
])
def test_the_port_defaults_to_batons(address, target):
    """Nothing is dialled here, nor in the next."""
    assert baton.Client(address)._core._session.endpoint.address == target


@pytest.mark.parametrize("address, cause", [
    ("", "it is empty"),
    ("http://127.0.0.1:7420", "it is a URL"),
    ("localhost:1,,localhost:2", "one is empty"),
    ("localhost:1, ", "one is empty"),
    ([], "the list of addresses is empty"),
    (["localhost:1", "localhost:x"], "'localhost:x': its port"),
    (":7420", "no host"),
    ("7420", "neither a name nor"),
    ("localhost 7420", "a character"),
    ("localhost:1:2", "not an IPv6 address"),
    ("localhost:", "its port"),
    ("localhost:74200", "its port"),
    ("localhost:7420\n", "its port"),
])
def test_a_bad_address_is_refused_with_its_cause(address, cause):
    with pytest.raises(baton.InvalidArgument, match=cause):
        baton.Client(address)


@pytest.fixture(scope="module")
def shared_db(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("shared") / "server") as server:
        with baton.Client(server.address) as db:
            yield db


@pytest.mark.parametrize("kind, cause, call", [
    (TypeError, "key must be bytes or str, not int", lambda db: db.get(5)),
    (TypeError, "value must be bytes or str, not NoneType", lambda db: db.put("k", None)),
    (TypeError, "delta must be an int, not float", lambda db: db.add("k", 1.5)),
    (TypeError, "ttl must be seconds", lambda db: db.put("k", "", ttl="5s")),
    (TypeError, "ttl must be seconds", lambda db: db.put("k", "", ttl=datetime.now())),
    (TypeError, "must be a datetime", lambda db: db.put("k", "", expires_at=timedelta(1))),
    (TypeError, "not one key", lambda db: db.transaction(lock_keys="key")),
    (TypeError, "baton.Isolation", lambda db: db.transaction(isolation="snapshot")),
    (TypeError, "baton.Locking", lambda db: db.transaction().get("k", locking=True)),
    (TypeError, "baton.Operations", lambda db: db.apply([Condition.exists("k")])),
    (TypeError, "address must be a str", lambda db: baton.Client(("localhost", 7420))),
    (baton.InvalidArgument, "empty", lambda db: db.put("", "v")),
    (baton.InvalidArgument, "UTF-8", lambda db: db.put("k", "\ud800")),
    (baton.InvalidArgument, "ttl must be positive", lambda db: db.put("k", "", ttl=0)),
    (baton.InvalidArgument, "ttl must be positive", lambda db: db.expire("k", -1)),
    (baton.InvalidArgument, "not a number", lambda db: db.get("k", timeout=float("nan"))),
    (baton.InvalidArgument, "id is empty", lambda db: db.add("k", 1, idempotency_id="")),
    (baton.InvalidArgument, "everything=True", lambda db: db.clear(prefix="")),
    (baton.InvalidArgument, "everything=True", lambda db: db.clear(prefix="x", everything=True)),
    (TypeError, "end must be bytes", lambda db: db.clear(start="a", end=None)),
    (baton.InvalidArgument, "strict is only", lambda db: db.run(id, strict=True, read_only=True)),
    (baton.InvalidArgument, "strict is only",
     lambda db: db.transaction(strict=True, isolation=baton.Isolation.SNAPSHOT)),
    (baton.InvalidArgument, "as `after`", lambda db: db.watch(history=7)),
    (baton.InvalidArgument, "not both", lambda db: db.watch("k", prefix="p")),
    (baton.InvalidArgument, "empty", lambda db: db.watch("")),
    (baton.OutOfRange, "delta must be from", lambda db: db.add("k", 2**63)),
    (baton.OutOfRange, "if_version must be from 0", lambda db: db.delete("k", if_version=-1)),
    (baton.OutOfRange, "limit must be from 1", lambda db: db.scan(limit=0)),
    (baton.OutOfRange, "too long", lambda db: db.put("k", "", ttl=float("inf"))),
    (baton.TooLarge, "2MiB", lambda db: db.put("k", bytes(2 * MIB + 1))),
    (baton.DeadlineExceeded, "before the request", lambda db: db.put("k", "", timeout=0)),
], ids=lambda value: value if isinstance(value, str) else "")
def test_bad_input_names_its_cause_and_changes_nothing(shared_db, kind, cause, call):
    shared_db.put("k", "1")
    with pytest.raises(kind, match=cause):
        call(shared_db)
    assert contents(shared_db) == {"k": "1"}


def test_the_largest_value_comes_back(tmp_path):
    value = bytes(7 * MIB)
    with Server(tmp_path / "roomy", "--max-value-size", "7MiB") as server:
        with baton.Client(server.address) as db, db.watch() as watch:
            db.put("k", value)
            assert db.get("k").value == watch.next().events[0].value == value


def test_an_oversized_request_spares_the_stream(db):
    with db.transaction() as bystander:
        bystander.put("k", "v", if_absent=True)
        with pytest.raises(baton.TooLarge, match="8MiB"):
            db.put("big", bytes(8 * MIB))
    assert contents(db) == {"k": "v"}


def test_every_code_has_its_exception():
    for name, number in pb.ErrorCode.items():
        error = responses.error(pb.Error(code=number, message="why", keys=[b"k"]))
        assert name == f"ERROR_CODE_{error.code}"
        assert getattr(baton, type(error).__name__) is type(error)
        copy = pickle.loads(pickle.dumps(error))
        assert (type(copy), str(copy), copy.keys) == (type(error), "why", (b"k",))
    assert type(responses.error(pb.Error(code=999))) is baton.Error


def test_threads_share_a_client_and_each_gets_its_own_answer(db, threads):
    def work(number):
        db.put(f"k{number}", str(number))
        assert db.get(f"k{number}").value == b"%d" % number
        return db.add("n", 1).value

    assert sorted(threads.map(work, range(500))) == list(range(1, 501))


def test_a_call_that_waits_holds_up_no_other(db, threads):
    holder = holding(db, "hot")
    waiting = threads.submit(db.add, "hot", 1)
    await_figure(db, "lock_waiters", 1)
    assert db.add("cold", 1).value == 1
    holder.commit()
    assert waiting.result().value == 1


def test_requests_leave_in_batches_cut_by_size(db, monkeypatch):
    sizes = []
    batches = Exchange._batches
    monkeypatch.setattr(
        Exchange, "_batches", lambda self: (sizes.append(len(b)) or b for b in batches(self)))
    with db.transaction() as txn:
        for number in range(3000):
            txn.put(f"k{number}", bytes(4096))
    assert db.count() == 3000
    assert len(sizes) < 1500 and max(sizes) <= MIB


def test_a_proxy_in_the_environment_is_ignored(server, relay, monkeypatch):
    for variable in ("no_proxy", "no_grpc_proxy"):
        monkeypatch.delenv(variable, raising=False)
    for variable in ("grpc_proxy", "https_proxy", "http_proxy"):
        monkeypatch.setenv(variable, f"http://{relay.address}")
    with baton.Client(server.address) as db:
        db.ping()
    assert relay.connections == 0
