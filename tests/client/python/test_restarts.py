"""A call that has a timeout waits for a server that is away, wherever that is safe."""

import asyncio
import io
import threading
import time

import pytest

import baton
import baton.aio
from baton import Operation
from baton._internal.endpoint import Endpoint
from cluster_support import Load, increment
from support import await_figure, contents, eventually, holding

LONG = 100


def add_blindly(db, key, **options):
    with db.transaction(**options) as txn:
        txn.add(key, 1)
    return txn.committed


def every_kind_of_call(db, **timeout):
    return [
        lambda: db.get("k", **timeout),
        lambda: db.add("alone", 1, **timeout),
        lambda: add_blindly(db, "blind", **timeout),
        lambda: db.transaction().get("k", **timeout),
        lambda: db.run(lambda txn: increment(txn, "run"), **timeout),
        lambda: db.run(lambda txn: txn.add("with id", 1), idempotency_id="id", **timeout),
        lambda: list(db.scan(**timeout)),
        lambda: list(db.history("k", **timeout)),
        lambda: db.watch(**timeout).close(),
        lambda: db.lease(LONG, **timeout).revoke(),
        lambda: db.lock("lock", **timeout).release(),
        lambda: db.leader("boss", **timeout),
        lambda: db.admin.status(**timeout),
        lambda: db.admin.cluster(**timeout),
        lambda: db.admin.backup(io.BytesIO(), **timeout),
    ]


@pytest.fixture
def tries(monkeypatch):
    """When gRPC calls were started."""
    times, start = [], Endpoint.start
    monkeypatch.setattr(Endpoint, "start",
                        lambda *arguments: times.append(time.monotonic()) or start(*arguments))
    return times


@pytest.mark.parametrize("default, own", [(None, {"timeout": LONG}), (LONG, {})],
                         ids=["its own", "the client's"])
@pytest.mark.parametrize("through_proxy", [False, True])
def test_every_call_waits_for_the_server(server, relay, threads, default, own, through_proxy):
    server.kill()
    with baton.Client((relay if through_proxy else server).address, timeout=default) as db:
        calls = [threads.submit(call) for call in every_kind_of_call(db, **own)]
        time.sleep(0.3)
        assert not any(call.done() for call in calls)
        server.start()
        assert [call.exception() for call in calls] == [None] * len(calls)
        assert contents(db) == {"alone": "1", "blind": "1", "run": "1", "with id": "1"}


def test_a_timeout_names_the_cause_and_leaves_no_doubt(server, db, threads):
    def time_to_fail(call):
        start = time.monotonic()
        with pytest.raises(baton.Unavailable, match="Connection refused"):
            call()
        return time.monotonic() - start

    server.kill()
    for seconds in threads.map(time_to_fail, every_kind_of_call(db, timeout=1)):
        assert 1 <= seconds < 4
    time_to_fail(lambda: db.put("k", "v", timeout=0.001))
    assert time_to_fail(lambda: db.lock("lock", timeout=0)) < 4
    assert time_to_fail(lambda: db.admin.cancel(1, timeout=LONG)) < 4


def test_a_client_that_fails_fast_does_not_wait(server):
    server.kill()
    with baton.Client(server.address, timeout=LONG, fail_fast=True) as db:
        for call in every_kind_of_call(db) + every_kind_of_call(db, timeout=LONG):
            with pytest.raises(baton.Unavailable, match="Connection refused") as failure:
                call()
            assert failure.type is baton.Unavailable


def test_waiting_calls_share_their_tries_and_pause_between_them(server, tries):
    async def main():
        async with baton.aio.Client(server.address, timeout=1.5) as db:
            return await asyncio.gather(*(db.get("k") for _ in range(200)), return_exceptions=True)

    server.kill()
    assert {type(outcome) for outcome in asyncio.run(main())} == {baton.DeadlineExceeded}
    assert 8 <= len(tries) <= 25


def test_closing_ends_the_wait(server, threads, tries):
    server.kill()
    with baton.Client(server.address, timeout=LONG) as db:
        calls = [threads.submit(call) for call in every_kind_of_call(db)]
        eventually(lambda: len(tries) > 40)
    for call in calls:
        assert type(call.exception(timeout=10)) is baton.Unavailable


def test_a_cancelled_wait_writes_nothing(server):
    async def main():
        async with baton.aio.Client(server.address, timeout=LONG) as client:
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(client.put("k", "v"), 0.3)
            server.start()
            assert await client.count() == 0

    server.kill()
    asyncio.run(main())


@pytest.mark.parametrize("end", ["kill", "stop"])
def test_restarts_under_load_fail_nothing_and_count_exactly(server, threads, end):
    async def gather(txn):
        await asyncio.gather(txn.get("a"), txn.add("gathered", 1), txn.get("b"))

    def count(id):
        assert db.run(lambda txn: increment(txn, "run") or id, idempotency_id=id).value == id

    def hold_lock(id):
        with db.lock("lock", ttl=LONG) as lock:
            lock.run(lambda txn: increment(txn, "locked"), idempotency_id=id)

    db, other = baton.Client(server.address, timeout=LONG), baton.aio.Client(server.address)
    work = dict(
        add=lambda id: db.add("add", 1, idempotency_id=id),
        apply=lambda id: db.apply([Operation.add("apply", 1)], idempotency_id=id),
        blind=lambda id: add_blindly(db, "blind", idempotency_id=id),
        run=count,
        locked=hold_lock,
        gathered=lambda id: asyncio.run(other.run(gather, idempotency_id=id, timeout=LONG)),
        reads=lambda _: (db.get("add"), db.count(), db.admin.status(), db.watch().close()),
    )
    if end == "stop":  # Which leaves nothing in doubt.
        work["plain"] = lambda _: db.add("plain", 1)
    with db:
        with Load(threads, **work) as load:
            for _ in range(5):
                load.await_progress()
                getattr(server, end)()
                server.start()
            load.await_progress()
        asyncio.run(other.close())
        del load.counts["reads"]
        assert contents(db) == {key: str(count) for key, count in load.counts.items()}


def test_calls_that_wait_for_a_lock_outlast_a_shutdown(server, db, threads):
    holder = holding(db, "k")
    calls = [threads.submit(db.add, "k", 1, timeout=LONG),
             threads.submit(add_blindly, db, "k", timeout=LONG),
             threads.submit(db.run, lambda txn: (txn.get("a"), increment(txn, "k")), timeout=LONG)]
    await_figure(db, "lock_waiters", 3)
    server.stop()
    server.start()
    assert [call.exception() for call in calls] == [None] * 3
    assert contents(db) == {"k": "3"}
    holder.rollback()


def test_only_a_write_with_an_id_is_sent_again_once_it_may_have_run(db, relay, unlucky, threads):
    relay.drop_replies()
    plain = [threads.submit(unlucky.add, "a", 1, timeout=LONG),
             threads.submit(add_blindly, unlucky, "b", timeout=LONG),
             threads.submit(unlucky.run, lambda txn: txn.add("c", 1), timeout=LONG)]
    with_id = [threads.submit(unlucky.add, "d", 1, idempotency_id="d", timeout=LONG),
               threads.submit(add_blindly, unlucky, "e", idempotency_id="e", timeout=LONG)]
    eventually(lambda: db.count() == 5)
    relay.cut()
    assert [type(call.exception()) for call in plain] == [baton.OutcomeUnknown] * 3
    assert [call.result().replayed for call in with_id] == [True] * 2
    assert contents(db) == dict.fromkeys("abcde", "1")


@pytest.mark.parametrize("options", [{"timeout": 3}, {"timeout": LONG, "idempotency_ttl": 6}],
                         ids=["the timeout", "the id's lifetime"])
def test_a_write_in_doubt_stays_so_when_its_time_runs_out(server, db, threads, options):
    holder = holding(db, "k")
    calls = [threads.submit(db.add, "k", 1, idempotency_id="a", **options),
             threads.submit(add_blindly, db, "k", idempotency_id="b", **options),
             threads.submit(db.run, lambda txn: txn.add("k", 1), idempotency_id="c", **options)]
    await_figure(db, "lock_waiters", 3)
    server.kill()
    for call in calls:
        assert type(call.exception(timeout=30)) is baton.OutcomeUnknown
        assert "Connection refused" in str(call.exception())
    holder.rollback()


def test_a_run_starts_again_but_a_transaction_that_has_read_does_not(server, db):
    def restart_first(times):
        def body(txn):
            increment(txn, "n")
            if next(restarts) < times:
                server.kill()
                server.start()
                txn.ping()

        restarts = iter(range(10))
        return body

    assert db.run(restart_first(2), timeout=LONG).retries == 2
    with pytest.raises(baton.Unavailable):
        db.run(restart_first(2), timeout=LONG, retries_max=1)
    with pytest.raises(baton.Unavailable):
        db.run(restart_first(1))
    with pytest.raises(baton.Unavailable), db.transaction(timeout=LONG) as txn:
        restart_first(1)(txn)
    assert contents(db) == {"n": "1"}


def test_a_run_does_not_start_again_after_a_timeout_or_a_commit_in_doubt(db, relay, unlucky,
                                                                         threads):
    def time_out(txn):
        calls.append(txn.get("n"))
        relay.drop_replies()
        txn.get("n", timeout=0.05)

    def commit_itself(txn):
        calls.append(increment(txn, "n"))
        relay.drop_replies()
        txn.put("large", bytes(40_000))  # Its loss is the first failure, ahead of the commit's.
        try:
            txn.commit()
        except baton.OutcomeUnknown:
            raise KeyError from None

    calls = []
    running = threads.submit(unlucky.run, commit_itself, timeout=LONG)
    eventually(lambda: db.get("n"))
    relay.cut()
    assert isinstance(running.exception(), KeyError)
    with pytest.raises(baton.DeadlineExceeded):
        unlucky.run(time_out, timeout=LONG)
    assert (len(calls), db.get("n").value) == (2, b"1")


def test_a_lease_that_was_waited_for_starts_with_its_full_time(server, db, threads):
    server.kill()
    granting = threads.submit(lambda: db.lease(1, timeout=LONG).alive)
    time.sleep(1.2)
    server.start()
    assert granting.result()


def test_background_work_waits_for_no_absent_server(server, threads):
    before = set(threading.enumerate())
    with baton.Client(server.address, timeout=LONG) as client:
        holder, lease = client.lock("lock", ttl=LONG), client.lease(LONG)
        contender = threads.submit(client.lock, "lock", ttl=LONG, timeout=2)
        eventually(lambda: client.count(prefix="lock/") == 2)
        server.kill()
        start = time.monotonic()
        holder.release()
        assert isinstance(contender.exception(), baton.Unavailable)
    assert time.monotonic() - start < 4 and not lease.alive
    eventually(lambda: not any(thread.name.startswith("baton")
                               for thread in set(threading.enumerate()) - before))
