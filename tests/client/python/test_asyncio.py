"""What is particular to asyncio. The other modules cover the logic, which both clients share."""

import asyncio
import functools
import inspect

import pytest

import baton
import baton.aio
from baton import Locking
from baton._internal.exchange import Exchange
from support import (
    Server, await_figure, await_no_transactions, await_renewal, contents, eventually, holding,
)


def with_client(test):
    """Runs an async test, whose first parameter is a client and whose others are fixtures."""
    @functools.wraps(test)
    def run(request, **fixtures):
        async def main():
            async with baton.aio.Client(request.getfixturevalue("server").address) as client:
                await test(client, **fixtures)

        asyncio.run(main())

    first, *others = inspect.signature(test).parameters.values()
    run.__signature__ = inspect.Signature([first.replace(name="request"), *others])
    return run


@pytest.mark.parametrize("name", baton.aio.__all__)
def test_both_clients_have_the_same_calls(name):
    def calls(kind):
        return {
            member: callable(value) and [
                (parameter.name, parameter.kind, parameter.default)
                for parameter in inspect.signature(value).parameters.values()]
            for member, value in vars(kind).items() if not member.startswith("_")
        }

    assert calls(getattr(baton, name)) == calls(getattr(baton.aio, name)) != {}


@with_client
async def test_tasks_share_a_client(client):
    sums = await asyncio.gather(*(client.add("n", 1) for _ in range(2000)))
    assert sorted(total.value for total in sums) == list(range(1, 2001))


@with_client
async def test_run_under_contention(client):
    async def increment(txn):
        count = int((await txn.get("n")).value) + 1
        await txn.put("n", str(count))
        return count

    await client.put("n", "0")
    runs = await asyncio.gather(*(client.run(increment) for _ in range(100)))
    assert sorted(run.value for run in runs) == list(range(1, 101))
    assert max(run.retries for run in runs) == 1


async def generator(txn):
    yield await txn.put("k", "v")


async def returns_its_call(txn):
    await txn.put("half", "")
    return txn.put("k", "v")


async def forgets_to_await(txn):
    await txn.add("a", -1)
    txn.add("b", 1)


async def leaves_a_task(txn):
    await txn.add("a", -1)
    asyncio.create_task(txn.add("b", 1)).cancel()


@pytest.mark.filterwarnings("ignore:coroutine .* was never awaited")
@pytest.mark.parametrize("function, cause", [
    (generator, "without `yield`"),
    (lambda txn: None, "needs an async function"),
    (returns_its_call, "did not await"),
    (forgets_to_await, "never awaited"),
    (leaves_a_task, "never awaited"),
])
@with_client
async def test_work_that_never_ran_is_not_committed(client, function, cause):
    with pytest.raises(TypeError, match=cause):
        await client.run(function)
    assert await client.count() == 0


@with_client
async def test_calls_of_one_transaction_can_be_gathered(client):
    async with client.transaction() as txn:
        before, _, after, count = await asyncio.gather(
            txn.get("k"), txn.put("k", "v"), txn.get("k"), txn.count())
    assert (before, after.value, count) == (None, b"v", 1)
    assert (await client.get("k")).version == txn.committed.version


@with_client
async def test_iterators_and_backup(client, tmp_path):
    async with client.transaction() as txn:
        for number in range(30):
            await txn.put(f"k{number}", bytes(100_000))
        assert len([entry async for entry in await txn.scan()]) == 30
    scan = await client.scan()
    assert len([entry async for entry in scan]) == 30
    written = await client.put("late", "")
    async with await client.watch(after=scan.version) as watch:
        assert (await anext(watch)).version == written.version
    assert (await client.admin.backup(tmp_path / "backup")).keys == 31


async def wait_alone(client):
    await client.add("hot", 1)


async def wait_in_a_block(client):
    async with client.transaction(lock_keys=["mine"]) as txn:
        await txn.get("hot", locking=Locking.WAIT)


async def wait_on_entry(client):
    async with client.transaction(lock_keys=["a", "hot"]):
        pass


async def wait_to_commit(client):
    await client.run(lambda txn: txn.add("hot", 1), lock_keys=["mine"], idempotency_id="id")


@pytest.mark.parametrize("wait", [wait_alone, wait_in_a_block, wait_on_entry, wait_to_commit])
@with_client
async def test_cancelling_leaves_the_queue_and_frees_the_locks(client, db, wait):
    holder = holding(db, "hot")
    task = asyncio.create_task(wait(client))
    await asyncio.to_thread(await_figure, db, "lock_waiters", 1)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    eventually(lambda: [(lock.key, lock.queue_length) for lock in db.admin.locks().locks]
               == [(b"hot", 0)])
    holder.commit()
    assert (await client.add("hot", 0)).value == 0
    assert db.admin.status().figures["lock_timeouts"] == 0


@with_client
async def test_a_cancelled_call_dooms_its_transaction_for_good(client, db):
    holder = holding(db, "hot")
    with pytest.raises(baton.Aborted, match="cancelled"):
        async with client.transaction(lock_keys=["mine"]) as txn:
            await txn.put("half", "")
            await txn.savepoint("s")
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(txn.get("hot", locking=Locking.WAIT), 0.05)
            holder.rollback()
            await_no_transactions(db)
            with pytest.raises(baton.Aborted):
                await txn.rollback_to("s")
    assert contents(db) == {}


@with_client
async def test_cancelling_a_wait_for_a_change_loses_none(client):
    async def write():
        return [(await client.add("n", 1)).version for _ in range(200)]

    async with await client.watch() as watch:
        writing, seen = asyncio.create_task(write()), []
        while len(seen) < 200:
            task = asyncio.create_task(watch.next())
            await asyncio.sleep(0)
            if not task.cancel():
                seen.append(task.result().version)
            await asyncio.wait([task])
    assert seen == await writing


@with_client
async def test_a_timeout_holds_while_the_loop_goes_on(client, server):
    await client.ping()
    with server.frozen():
        call = asyncio.create_task(client.get("k", timeout=0.3))
        await asyncio.sleep(0)
        assert not call.done()
        with pytest.raises(baton.DeadlineExceeded):
            await call


def test_commits_that_the_server_sheds_are_sent_again_with_their_writes(tmp_path, monkeypatch):
    async def write(client):
        txn = client.transaction(lock_keys=["hot"], lock_timeout=600)
        await txn.put("hot", bytes(30_000))
        await txn.add("n", 1)
        await txn.commit()

    async def crowd(address, holder):
        async with baton.aio.Client(address) as client:
            commits = asyncio.gather(*(write(client) for _ in range(500)))
            await asyncio.sleep(0)
            await client.ping()  # The server has now read them all.
            holder.rollback()
            await commits

    resent, resend = [], Exchange._resend
    monkeypatch.setattr(Exchange, "_resend", lambda self, id: (resent.append(id), resend(self, id)))
    with Server(tmp_path / "server", "--max-memory", "128MiB") as server:
        with baton.Client(server.address) as db:
            asyncio.run(crowd(server.address, holding(db, "hot")))
            assert db.get("n").value == b"500"
    assert resent


def test_a_client_serves_several_loops(server, threads):
    client = baton.aio.Client(server.address)
    sums = threads.map(lambda _: asyncio.run(client.add("n", 1)).value, range(100))
    assert sorted(sums) == list(range(1, 101))
    asyncio.run(client.close())


@with_client
async def test_the_past_and_its_history(client):
    first = await client.put("k", "1")
    await client.put("k", "2")
    assert (await client.get("k", at=first.version)).value == b"1"
    async with await client.history("k") as history:
        assert [event.value async for event in history] == [b"2", b"1"]


@with_client
async def test_tasks_take_turns_at_a_lock(client):
    async def increment():
        async with await client.lock("lock", ttl=600) as lock:
            count = int((await client.get("n")).value)
            await lock.run(lambda txn: txn.put("n", str(count + 1)))
            return count, lock.version

    await client.put("n", "0")
    counts, versions = zip(*sorted(await asyncio.gather(*(increment() for _ in range(20)))))
    assert counts == tuple(range(20)) and list(versions) == sorted(set(versions))
    assert await client.leases() == []


@with_client
async def test_cancelling_a_contender_or_a_holder_revokes_its_lease(client, db):
    holds = asyncio.Event()

    async def hold():
        async with await client.lock("lock", ttl=600):
            holds.set()
            await asyncio.Future()

    holder = asyncio.create_task(hold())
    await holds.wait()
    contender = asyncio.create_task(hold())
    await asyncio.to_thread(eventually, lambda: db.count(prefix="lock/") == 2)
    for task, left in ((contender, 1), (holder, 0)):
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        eventually(lambda: len(db.leases()) == db.count(prefix="lock/") == left)


@with_client
async def test_a_blocked_event_loop_keeps_its_lease(client, db):
    async with await client.lease(6) as lease:
        await_renewal(db, lease.id)
        assert lease.alive
    assert await lease.wait_ended() and db.leases() == []
