"""The retry loop: conflicts, and commits whose answer was lost."""

from concurrent.futures import Future
from contextlib import contextmanager, suppress
from functools import partial

import pytest

import baton
from support import await_figure, await_no_transactions, contents, eventually, holding


def increment(txn):
    entry = txn.get("n")
    count = int(entry.value) + 1 if entry else 1
    txn.put("n", str(count))
    return count


def test_a_hot_key_loses_no_update_and_starves_nobody(db, threads):
    runs = list(threads.map(lambda _: db.run(increment), range(300)))
    assert sorted(run.value for run in runs) == list(range(1, 301))
    assert max(run.retries for run in runs) == 1  # A retry has the lock, so it cannot lose.


@pytest.mark.parametrize("reaction", ["let it pass", "swallow it", "raise another"])
def test_a_conflict_is_retried_whatever_the_function_makes_of_it(db, reaction):
    def body(txn):
        if txn.get("k") is None:
            db.put("k", "theirs")
        try:
            return txn.get("k", locking=baton.Locking.WAIT).value
        except baton.Conflict:
            if reaction == "let it pass":
                raise
            if reaction == "raise another":
                raise KeyError

    run = db.run(body)
    assert (run.value, run.retries, run.replayed) == (b"theirs", 1, False)


def test_retries_run_out(db):
    tries = []

    def lose(txn):
        tries.append(key := f"k{len(tries)}")
        txn.get(key)
        db.put(key, "theirs")
        txn.put(key, "ours")

    with pytest.raises(baton.Conflict):
        db.run(lose, retries_max=3)
    assert len(tries) == 4


def test_other_failures_end_it_with_their_cause(db):
    tries = []

    def raises(txn):
        tries.append(increment(txn))
        raise baton.Conflict("of some other transaction")

    def swallows(txn):
        tries.append(increment(txn))
        with suppress(baton.ConditionFailed):
            txn.put("n", "", if_absent=True)

    with pytest.raises(baton.Conflict, match="some other"):
        db.run(raises)
    with pytest.raises(baton.ConditionFailed):
        db.run(swallows)
    assert (tries, contents(db)) == ([1, 1], {})
    await_no_transactions(db)


def test_an_async_function_is_refused(db):
    async def body(txn):
        increment(txn)

    with pytest.raises(TypeError, match="baton.aio"):
        db.run(body)


def generator(txn):
    yield increment(txn)


async def async_generator(txn):
    yield increment(txn)


@pytest.mark.parametrize("put_off", [
    generator, partial(generator), async_generator, contextmanager(generator),
    lambda txn: (txn.delete(key) for key in "ab"),
    lambda txn: map(txn.delete, "ab"),
    lambda txn: Future(),
])
@pytest.mark.parametrize("id", [None, "id"])
def test_work_that_was_put_off_is_never_reported_as_committed(db, put_off, id):
    def body(txn):
        txn.put("half", "")
        return put_off(txn)

    for function in (put_off, body):
        with pytest.raises(TypeError, match="the function returned a"):
            db.run(function, idempotency_id=id)
    assert contents(db) == {}
    assert not db.run(increment, idempotency_id=id).replayed


def book(txn):
    if txn.get("seat"):
        raise KeyError("the seat is taken")
    txn.put("seat", "ada")
    txn.add("sold", 1)
    return "ticket"


@pytest.mark.parametrize("body", [book, increment])
def test_a_repeat_gets_the_first_commit_and_its_value(db, body):
    first = db.run(body, idempotency_id="id")
    before = contents(db)
    repeat = db.run(body, idempotency_id="id")
    assert (repeat.version, repeat.replayed, contents(db)) == (first.version, True, before)
    assert repeat.value == first.value


def test_an_id_used_for_something_else_is_refused(db):
    db.run(lambda txn: txn.put("a", ""), idempotency_id="id")
    with pytest.raises(baton.InvalidArgument, match="different request"):
        db.run(lambda txn: txn.put("b", ""), idempotency_id="id")
    assert contents(db) == {"a": ""}


@pytest.mark.parametrize("restart", [False, True])
def test_a_lost_reply_is_settled_with_the_first_value(server, db, relay, unlucky, threads, restart):
    def body(txn):
        ticket = book(txn)
        relay.drop_replies()
        return ticket

    running = threads.submit(unlucky.run, body, idempotency_id="id")
    seat = eventually(lambda: db.get("seat"))
    if restart:
        server.kill()
        server.start()
    else:
        relay.cut()
    run = running.result()
    assert (run.value, run.version, run.replayed) == ("ticket", seat.version, True)
    assert contents(unlucky) == {"seat": "ada", "sold": "1"}


def test_a_commit_that_was_lost_itself_is_run_again(db, relay, unlucky, threads):
    holder = holding(db, "sold")
    running = threads.submit(unlucky.run, book, idempotency_id="id")
    await_figure(db, "lock_waiters", 1)
    doubtful = db.admin.locks().locks[0].waiters[0].transaction
    relay.cut()
    eventually(lambda: doubtful not in [txn.id for txn in db.admin.transactions().oldest])
    holder.rollback()
    run = running.result()
    assert (run.value, run.replayed, run.retries) == ("ticket", False, 1)
    assert contents(db) == {"seat": "ada", "sold": "1"}


def test_without_an_id_it_does_not_guess(db, relay, unlucky, threads):
    relay.drop_replies()
    running = threads.submit(unlucky.run, lambda txn: txn.add("n", 1))
    eventually(lambda: db.get("n"))
    relay.cut()
    assert isinstance(running.exception(), baton.OutcomeUnknown)
    assert contents(db) == {"n": "1"}


def test_the_outcome_stays_unknown_while_the_server_stays_away(server, db, threads):
    holder = holding(db, "sold")
    running = threads.submit(db.run, book, idempotency_id="id", settle_timeout=0.1)
    await_figure(db, "lock_waiters", 1)
    server.kill()
    with pytest.raises(baton.OutcomeUnknown, match="could not learn"):
        running.result()
    holder.rollback()


def test_every_run_counts_once_while_connections_break(db, relay, unlucky, threads):
    def count_once(number):
        while True:
            with suppress(baton.Unavailable):  # Which promises that nothing was written.
                return unlucky.run(increment, idempotency_id=str(number)).value

    runs = [threads.submit(count_once, number) for number in range(200)]
    for run in runs[:-20:10]:
        run.result()
        relay.cut()
    assert sorted(run.result() for run in runs) == list(range(1, 201))
    assert contents(db) == {"n": "200"}
