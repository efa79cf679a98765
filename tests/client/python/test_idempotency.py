"""Fingerprints, the lifetimes of ids, and the results that they store."""

import ast
import collections
import enum
import math
import time
from contextlib import suppress

import pytest

import baton
from baton import Condition, Locking, Operation
from baton._internal import stored_value
from support import await_figure, contents, eventually, holding

KIB = 1 << 10


def in_a_transaction(db, value, **options):
    with db.transaction(**options) as txn:
        txn.put("k", value)
    return txn.committed


def under_a_lock(db, value, **options):
    with db.lock("lock") as lock:
        return lock.run(lambda txn: txn.put("k", value), **options)


every_write = pytest.mark.parametrize("write", [
    lambda db, value, **options: db.put("k", value, **options),
    lambda db, value, **options: db.delete(value, **options),
    lambda db, value, **options: db.add("k", int(value), **options),
    lambda db, value, **options: db.expire("k", 3600 * int(value), **options),
    lambda db, value, **options: db.apply([Operation.put("k", value)], **options),
    lambda db, value, **options: db.run(lambda txn: txn.put("k", value), **options),
    in_a_transaction,
    under_a_lock,
], ids=["put", "delete", "add", "expire", "apply", "run", "transaction", "lock"])


@every_write
def test_only_the_fingerprint_is_compared_and_the_id_has_its_own_lifetime(db, write):
    db.put("k", "0")
    first = write(db, "1", idempotency_id="id", fingerprint="body", idempotency_ttl=600)
    repeat = write(db, "2", idempotency_id="id", fingerprint=b"body")
    assert (repeat.version, repeat.replayed, first.replayed) == (first.version, True, False)
    for fingerprint in ("other", None):
        with pytest.raises(baton.InvalidArgument):
            write(db, "1", idempotency_id="id", fingerprint=fingerprint)
    stored = db.look_up_id("id")
    assert (stored.version, stored.succeeded) == (first.version, True)
    assert [stored.ttl, stored.expires_at - time.time()] == [pytest.approx(600, abs=100)] * 2


@every_write
def test_the_options_need_an_id_and_a_meaning(db, write):
    for cause, options in (
        ("`fingerprint` needs an `idempotency_id`", {"fingerprint": "f"}),
        ("`idempotency_ttl` needs an `idempotency_id`", {"idempotency_ttl": 1}),
        ("fingerprint is empty", {"idempotency_id": "id", "fingerprint": ""}),
        ("idempotency_ttl must be positive", {"idempotency_id": "id", "idempotency_ttl": 0}),
    ):
        with pytest.raises(baton.InvalidArgument, match=cause):
            write(db, "1", **options)


def test_an_id_that_has_run_out_is_free_again(db):
    db.add("n", 1, idempotency_id="id", idempotency_ttl=0.05)
    eventually(lambda: db.look_up_id("id") is None)
    assert db.add("n", 1, idempotency_id="id").value == 2


def commit_with(db, result, **options):
    txn = db.transaction(**options)
    txn.add("n", 1)
    return txn.commit(result=result)


def apply_with(db, result, **options):
    return db.apply([Operation.add("n", 1)], result=result, **options)


@pytest.mark.parametrize("write", [commit_with, apply_with])
def test_a_repeat_gets_the_first_result(db, write):
    for id, result in enumerate([b"order 7", b"", None, bytes(64 * KIB)]):
        assert write(db, result, idempotency_id=str(id)).result == result
        assert write(db, "later", idempotency_id=str(id)).result == result
        assert db.look_up_id(str(id)).result == result
    with pytest.raises(baton.InvalidArgument):
        write(db, "without an id")
    with pytest.raises(baton.TooLarge):
        write(db, bytes(64 * KIB + 1), idempotency_id="large")
    with pytest.raises(TypeError, match="result must be bytes or str"):
        write(db, 7, idempotency_id="number")
    assert contents(db) == {"n": "4"}
    with pytest.raises(LookupError, match="not from `run`"):
        db.look_up_id("0").value


def test_a_repeat_has_the_result_from_its_start(db):
    first = db.transaction(idempotency_id="id").commit(result="nothing to do")
    assert db.transaction(idempotency_id="id").start().result == b"nothing to do"
    assert first == baton.Commit(first.version)


def test_a_look_up_tells_of_a_failed_condition_and_waits_for_a_request_under_way(db, threads):
    db.apply(conditions=[Condition.exists("k")], idempotency_id="failed", result="no")
    stored = db.look_up_id("failed")
    assert (stored.succeeded, stored.result) == (False, b"no")
    assert db.look_up_id("unused") is None

    txn = db.transaction(idempotency_id="open")
    txn.start()
    looking = threads.submit(db.look_up_id, "open")
    await_figure(db, "lock_waiters", 1)
    assert txn.commit().version == looking.result().version
    with pytest.raises(baton.InvalidArgument, match="id is empty"):
        db.look_up_id("")


class Hostile(list):
    def __repr__(self):
        raise RuntimeError

    __eq__ = __repr__


class Name(str):
    pass


def nested(depth):
    value = 0
    for level in range(depth):
        value = ([value], (value,), {0: value})[level % 3]
    return value


def cycle():
    value = []
    value += [value] * 3
    return value


LITERALS = [None, False, -2**70, 0.1, -1j, "é\udc80'\n", b"\xff", (), set(), Name("ada"),
            {"a": [1, (2,)], (3, b""): {4}}, "x" * (64 * KIB - 2), nested(99)]
OTHERS = [object(), Hostile(), [Hostile()], math.inf, [math.nan], frozenset(), bytearray(),
          baton.Commit(1), collections.OrderedDict(), enum.IntEnum("Size", "S").S, 10**5000,
          type("Tags", (set,), {})(), "x" * (64 * KIB - 1), "é" * (33 * KIB), nested(300), cycle()]


def test_a_repeat_of_a_run_returns_the_first_value(db):
    def fails(txn):
        raise KeyError

    for id, value in enumerate(LITERALS):
        assert db.run(lambda txn: value, idempotency_id=str(id)).value is value
        assert db.run(lambda txn: "its own", idempotency_id=str(id)).value == value
        assert db.run(fails, idempotency_id=str(id)).value == value
        stored = db.look_up_id(str(id))
        assert stored.value == ast.literal_eval(stored.result.decode()) == value


def test_a_value_that_cannot_be_stored_still_commits(db):
    for id, value in enumerate(OTHERS):
        first, repeat = (db.run(lambda txn: txn.add("n", 1) or value, idempotency_id=str(id))
                         for _ in range(2))
        assert first.value is value and repeat.replayed
        for holder in (repeat, db.look_up_id(str(id))):
            with pytest.raises(LookupError, match="earlier request.*Python literal.*a small"):
                holder.value
    assert contents(db) == {"n": str(len(OTHERS))}


def test_a_huge_value_is_turned_down_without_being_spelled_out():
    doubled = []
    for _ in range(80):
        doubled = [doubled, doubled]
    for value in (doubled, [bytes(32 * KIB)] * 10**6, [[0] * 10**4] * 10**4):
        assert stored_value.encode(value) is None


def test_with_a_fingerprint_a_repeat_may_fail_in_any_way(db):
    options = {"idempotency_id": "id", "fingerprint": "f"}
    db.run(lambda txn: txn.add("n", 1) or "first", **options)
    assert db.run(lambda txn: txn.get(""), **options).value == "first"


def take_job(txn):
    (job,) = txn.scan(prefix="job/", locking=Locking.SKIP_LOCKED, wait=600)
    txn.delete(job.key)


def recover(txn):
    with suppress(baton.ConditionFailed), txn.nested():
        txn.put("job/1", "", if_absent=True)


@pytest.mark.parametrize("fingerprint", [None, "f"])
@pytest.mark.parametrize("start", [
    take_job, recover, lambda txn: None, lambda txn: txn.mget(["a", "b"]),
    lambda txn: txn.get("job/1", locking=Locking.WAIT), lambda txn: txn.clear(prefix="job/"),
    lambda txn: (txn.put("large", bytes(40 * KIB)), txn.put("k", "", if_absent=True)),
], ids=["scan", "savepoint", "no read", "mget", "get", "clear", "condition"])
def test_settling_knows_its_own_commit(db, relay, unlucky, threads, start, fingerprint):
    def body(txn):
        txn.start()
        start(txn)
        txn.add("n", 1)
        relay.drop_replies()
        return ticket

    ticket = object()
    db.put("job/1", "")
    running = threads.submit(unlucky.run, body, idempotency_id="id", fingerprint=fingerprint)
    version = eventually(lambda: db.get("n")).version
    relay.cut()
    run = running.result()
    assert (run.value, run.version, run.retries) == (ticket, version, 0)


def overtaken(db, relay, unlucky, threads, rival, **options):
    """A run whose commit is lost, while a rival is next in line for its id."""
    holder = holding(db, "n")
    running = threads.submit(unlucky.run, lambda txn: txn.add("n", 1) or "ours",
                             idempotency_id="id", **options)
    await_figure(db, "lock_waiters", 1)
    rivalling = threads.submit(rival)
    await_figure(db, "lock_waiters", 2)
    doubtful = next(lock for lock in db.admin.locks().locks if lock.is_idempotency_id).holder
    relay.cut()
    eventually(lambda: doubtful not in [txn.id for txn in db.admin.transactions().oldest])
    holder.rollback()
    rivalling.result()
    return running


@pytest.mark.parametrize("ours, theirs", [(None, None), ("a", "b"), ("a", None), (None, "b")])
@pytest.mark.parametrize("write", [
    lambda db, **options: db.put("other", "", **options),
    lambda db, **options: db.run(lambda txn: txn.put("other", "") or "ours", **options),
], ids=["put", "run"])
def test_settling_does_not_claim_another_requests_commit(db, relay, unlucky, threads, write, ours,
                                                         theirs):
    running = overtaken(db, relay, unlucky, threads, fingerprint=ours,
                        rival=lambda: write(db, idempotency_id="id", fingerprint=theirs))
    assert isinstance(running.exception(), baton.InvalidArgument)
    assert contents(db) == {"other": ""}


def test_settling_returns_the_value_of_the_same_request_from_elsewhere(db, relay, unlucky, threads):
    running = overtaken(db, relay, unlucky, threads, lambda: db.run(
        lambda txn: txn.add("n", 1) or "theirs", idempotency_id="id"))
    assert (running.result().value, contents(db)) == ("theirs", {"n": "1"})


def test_settling_does_not_take_a_commit_without_a_result_for_its_own(db, relay, unlucky, threads):
    running = overtaken(db, relay, unlucky, threads, fingerprint="same", rival=lambda: (
        in_a_transaction(db, "theirs", idempotency_id="id", fingerprint="same")))
    with pytest.raises(LookupError):
        running.result().value
    assert contents(db) == {"k": "theirs"}


@pytest.mark.parametrize("blunder", [
    lambda txn: txn.put("done", None),
    lambda txn: txn.put("done", "", ttl=-1),
    lambda txn: txn.get(""),
    lambda txn: txn.rollback(),
], ids=["type", "client", "server", "rollback"])
def test_a_repeat_that_trips_over_its_own_commit_returns_the_first_value(db, blunder):
    def take(txn):
        if txn.get("job") is None:
            blunder(txn)
        txn.delete("job")
        return 8

    db.put("job", "")
    assert [db.run(take, idempotency_id="id").value for _ in range(2)] == [8, 8]


def test_a_repeat_that_loses_its_answer_is_still_compared(db, relay, unlucky, threads):
    def different(txn):
        txn.start()
        txn.put("b", "")
        relay.drop_replies()
        began.append(True)

    began = []
    db.run(lambda txn: txn.put("a", ""), idempotency_id="id")
    running = threads.submit(unlucky.run, different, idempotency_id="id")
    eventually(lambda: began and db.admin.transactions().total == 0)
    relay.cut()
    assert isinstance(running.exception(), baton.InvalidArgument)
