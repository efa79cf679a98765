"""Interactive transactions: blocks, failures, savepoints and locks."""

import time

import pytest

import baton
from baton import Isolation, Locking
from support import MIB, await_figure, await_no_transactions, contents, eventually, holding


def test_a_block_commits_and_sees_its_own_writes(db):
    db.put("gone", "x")
    db.put("old/1", "x")
    with db.transaction() as txn:
        txn.put("a", "1")
        txn.add("n", 5)
        txn.delete("gone")
        assert txn.clear(prefix="old/") == 1
        assert txn.get("a") == baton.Entry(b"a", b"1", 0)
        assert (contents(txn), txn.count()) == ({"a": "1", "n": "5"}, 2)
        assert db.get("a") is None
    assert contents(db) == {"a": "1", "n": "5"}
    assert txn.committed.version == db.get("a").version
    with pytest.raises(baton.InvalidArgument, match="already ended"):
        txn.put("late", "")


def test_an_exception_a_rollback_and_dropping_it_all_free_its_locks(db):
    with pytest.raises(KeyError), db.transaction(lock_keys=["k"]) as txn:
        txn.put("k", "raised")
        raise KeyError
    with db.transaction() as txn:
        txn.get("k", locking=Locking.NOWAIT)
        txn.put("k", "rolled back")
        txn.rollback()
    txn = db.transaction()
    txn.get("k", locking=Locking.NOWAIT)
    txn.put("k", "dropped")
    del txn
    await_no_transactions(db)
    assert contents(db) == {}


def test_a_block_has_its_lock_keys_on_entry(db):
    with db.transaction(lock_keys=["k"]):
        with pytest.raises(baton.LockBusy) as busy, db.transaction() as other:
            other.get("k", locking=Locking.NOWAIT)
        assert busy.value.keys == (b"k",)
        with pytest.raises(baton.LockTimeout), db.transaction(lock_keys=["k"], lock_timeout=0.01):
            pytest.fail("the block ran without its lock")
    await_no_transactions(db)


@pytest.mark.parametrize("isolation, skews", [
    (Isolation.SERIALIZABLE, False), (Isolation.SNAPSHOT, True), (Isolation.READ_COMMITTED, True),
])
def test_write_skew(db, isolation, skews):
    first, second = db.transaction(isolation=isolation), db.transaction(isolation=isolation)
    assert (first.get("a"), second.get("b")) == (None, None)
    first.put("b", "1")
    second.put("a", "1")
    first.commit()
    db.put("c", "1")
    assert (second.get("c") is not None) == (isolation is Isolation.READ_COMMITTED)
    if skews:
        second.commit()
    else:
        with pytest.raises(baton.Conflict):
            second.commit()


def test_a_retry_token_locks_what_was_lost_on(db):
    with pytest.raises(baton.Conflict) as lost, db.transaction() as txn:
        txn.get("k")
        db.put("k", "theirs")
        txn.put("k", "ours")
    with db.transaction(retry_token=lost.value.retry_token) as retry:
        retry.start()
        assert [lock.key for lock in db.admin.locks().locks] == [b"k"]


def test_a_pipelined_failure_is_raised_by_the_next_call_that_waits(db):
    txn = db.transaction()
    txn.put("a", "1")
    txn.put("big", bytes(2 * MIB + 1))
    with pytest.raises(baton.TooLarge):
        txn.get("a")
    with pytest.raises(baton.Aborted):
        txn.get("a")
    assert isinstance(txn.failure, baton.TooLarge)
    with pytest.raises(baton.ReadOnly), db.transaction(read_only=True) as reader:
        reader.put("a", "1")


@pytest.mark.parametrize("call", [
    lambda txn: txn.commit(), lambda txn: txn.get("a"), lambda txn: txn.savepoint("s"),
], ids=["commit", "read", "savepoint"])
@pytest.mark.parametrize("later_writes", [1, 2000])
def test_the_first_held_write_that_fails_is_the_one_reported(db, call, later_writes):
    txn = db.transaction(lock_keys=["a"])
    txn.put("a", "1")
    txn.put("", "has no key")
    txn.put(bytes(20_000), "has too long a key")
    for _ in range(later_writes):
        txn.add("n", 1)
    with pytest.raises(baton.InvalidArgument, match="empty") as failure:
        call(txn)
    assert txn.failure is failure.value
    with pytest.raises((baton.Aborted, baton.InvalidArgument), match="earlier|already ended"):
        txn.commit()
    await_no_transactions(db)
    assert contents(db) == {}


def test_held_writes_keep_their_order_across_requests(db):
    with db.transaction() as txn:
        txn.put("n", "5")
        for _ in range(2500):
            txn.add("n", 1)
        txn.put("k", "small")
        txn.put("k", bytes(MIB))
        txn.delete("k")
    assert contents(db) == {"n": "2505"}


@pytest.mark.parametrize("kind, fail", [
    (baton.ConditionFailed, lambda txn: txn.put("a", "2", if_absent=True)),
    (baton.ConditionFailed, lambda txn: txn.delete("b", if_version=7)),
    (baton.TooLarge, lambda txn: txn.put("big", bytes(8 * MIB))),
    (baton.InvalidArgument, lambda txn: txn.clear()),
    (baton.DeadlineExceeded, lambda txn: txn.put("b", "2", timeout=0)),
    (TypeError, lambda txn: txn.put("b", 2)),
])
def test_a_swallowed_failure_commits_nothing_unless_it_is_rolled_back(db, kind, fail):
    def doom(txn):
        txn.put("a", "1")
        txn.savepoint("before")
        txn.put("c", "3")
        with pytest.raises(kind):
            fail(txn)

    with pytest.raises(baton.Aborted), db.transaction() as txn:
        doom(txn)
    with pytest.raises(baton.Aborted), db.transaction() as txn:
        doom(txn)
        with pytest.raises(baton.Error):
            txn.rollback_to("unknown")
    await_no_transactions(db)
    assert contents(db) == {}

    with db.transaction() as txn:
        doom(txn)
        txn.rollback_to("before")
        assert txn.failure is None
    assert contents(db) == {"a": "1"}


def test_a_nested_block_is_undone_alone(db):
    with db.transaction() as txn:
        with txn.nested():
            txn.put("outer", "1")
            with pytest.raises(KeyError), txn.nested():
                txn.put("raised", "1")
                raise KeyError
        with pytest.raises(baton.InvalidArgument), txn.nested():
            txn.put("beside the bad one", "1")
            txn.put("", "fails only after this line")
    assert contents(db) == {"outer": "1"}


def test_bounds_are_checked_at_the_commit(db):
    with pytest.raises(baton.ConditionFailed) as failure, db.transaction() as txn:
        txn.add("stock", -1, min=0)
        txn.put("order", "1")
        txn.ping()
    assert failure.value.keys == (b"stock",)
    assert contents(db) == {}


def test_a_repeated_block_writes_nothing(db):
    commits = []
    for _ in range(2):
        with db.transaction(idempotency_id="once") as txn:
            commits.append(txn.start())
            txn.add("n", 1)
    assert commits == [None, txn.committed] and txn.committed.replayed
    assert contents(db) == {"n": "1"}


def test_a_repeat_matches_however_its_writes_were_grouped(db):
    with db.transaction(idempotency_id="once") as first:
        first.add("n", 1)
        first.add("n", 2)
    with db.transaction(idempotency_id="once") as repeat:
        repeat.add("n", 1)
        repeat.ping()
        repeat.add("n", 2)
    assert repeat.committed == baton.Commit(first.committed.version, replayed=True)
    assert contents(db) == {"n": "3"}


def test_a_holder_that_writes_slowly_is_not_idle(db):
    with db.transaction(lock_keys=["n"], idle_timeout=2) as txn:
        for _ in range(20):
            time.sleep(0.15)
            txn.add("n", 1)
    assert contents(db) == {"n": "20"}


def test_an_idle_holder_is_rolled_back(db):
    with pytest.raises(baton.Aborted, match="idle"):
        with db.transaction(lock_keys=["k"], idle_timeout=0.05) as txn:
            txn.put("k", "late")
            db.put("k", "waited")
    assert contents(db) == {"k": "waited"}


def test_workers_skip_each_others_jobs_and_wait_for_more(db, threads):
    def take(txn, **options):
        return [job.key for job in
                txn.scan(prefix="job/", limit=1, locking=Locking.SKIP_LOCKED, **options)]

    db.put("job/1", "")
    db.put("job/2", "")
    first, second, third = (db.transaction() for _ in range(3))
    assert [take(first), take(second), take(third)] == [[b"job/1"], [b"job/2"], []]
    waiting = threads.submit(take, third, wait=60)
    eventually(lambda: any(txn.state != "idle" for txn in db.admin.transactions().oldest))
    db.put("job/3", "")
    assert waiting.result() == [b"job/3"]


def test_a_deadlock_fails_the_younger(db, threads):
    older, younger = holding(db, "a"), holding(db, "b")
    waiting = threads.submit(older.get, "b", locking=Locking.WAIT)
    await_figure(db, "lock_waiters", 1)
    with pytest.raises(baton.Deadlock):
        younger.get("a", locking=Locking.WAIT)
    assert waiting.result() is None
