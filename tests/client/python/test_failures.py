"""Lost servers, deadlines, Ctrl-C, and the ends of clients."""

import _thread
import gc
import itertools
import signal
import sys
import threading
import time
from contextlib import suppress
from traceback import walk_stack

import pytest

import baton
from baton import Locking
from support import await_figure, await_no_transactions, contents, eventually, holding


def test_a_write_that_never_left_is_not_in_doubt_and_the_next_call_reconnects(server, db):
    server.kill()
    for _ in range(10):  # Enough for gRPC to back off, if a channel were kept.
        for call in (lambda: db.put("k", "v"), lambda: db.run(lambda txn: txn.put("k", "v")),
                     db.admin.status, db.watch):
            with pytest.raises(baton.Unavailable, match=server.address):
                call()
    server.start()
    assert db.count() == 0


def test_a_lost_connection_leaves_only_writes_in_doubt(db, relay, unlucky, threads):
    holder = holding(db, "held")
    writer, reader, blocked, unfinished = (unlucky.transaction() for _ in range(4))
    writer.put("w", "1")
    assert reader.get("k") is None
    unfinished.put("u", "1", if_absent=True)
    unfinished.savepoint("s")

    relay.drop_replies()
    reads = [threads.submit(blocked.get, "held", locking=Locking.WAIT),
             threads.submit(reader.commit)]
    writes = [threads.submit(unlucky.add, "n", 1), threads.submit(writer.commit)]
    eventually(lambda: db.count() == 2)
    eventually(lambda: sorted(txn.state for txn in db.admin.transactions().oldest)
               == ["idle", "idle", "waiting"])
    relay.cut()
    assert [type(call.exception()) for call in reads] == [baton.Unavailable] * 2
    assert [type(call.exception()) for call in writes] == [baton.OutcomeUnknown] * 2

    unlucky.ping()  # The transaction must not move to this new connection.
    for call in (lambda: unfinished.rollback_to("s"), unfinished.commit):
        with pytest.raises(baton.Unavailable):
            call()
    holder.rollback()
    assert contents(db) == {"n": "1", "w": "1"}


def test_a_server_that_shuts_down_says_that_nothing_was_written(server, db, threads):
    holder = holding(db, "k")
    waiting = threads.submit(db.add, "k", 1)
    await_figure(db, "lock_waiters", 1)
    server.stop()
    assert isinstance(waiting.exception(), baton.Unavailable)
    holder.rollback()


def test_a_timeout_lets_the_server_end_a_lock_wait(db, threads):
    def wait_in_a_transaction():
        with db.transaction(timeout=3) as txn:
            txn.add("k", 1)

    with db.transaction(lock_keys=["k"]):
        waits = [threads.submit(db.add, "k", 1, timeout=3), threads.submit(wait_in_a_transaction)]
        assert [type(wait.exception()) for wait in waits] == [baton.LockTimeout] * 2
    assert contents(db) == {}


def test_a_timeout_holds_when_the_server_is_silent(db, relay, unlucky):
    txn = holding(unlucky, "held")
    relay.drop_replies()
    for call in (unlucky.ping, unlucky.scan, unlucky.watch, unlucky.admin.status, txn.count):
        with pytest.raises(baton.DeadlineExceeded):
            call(timeout=0.05)
    await_no_transactions(db)  # Though the caller has not ended it.
    with pytest.raises(baton.Aborted, match="within the timeout"):
        txn.commit()
    with pytest.raises(baton.OutcomeUnknown):
        unlucky.put("k", "v", timeout=0.3)
    with pytest.raises(baton.OutcomeUnknown):
        unlucky.run(lambda txn: txn.put("k", "v"), timeout=0.3)


def test_a_write_that_times_out_unsent_is_never_sent(server, db):
    with baton.Client(server.address, timeout=0.1) as impatient:
        with server.frozen():
            with pytest.raises(baton.DeadlineExceeded):
                impatient.put("alone", "")
            with pytest.raises(baton.DeadlineExceeded), impatient.transaction() as txn:
                txn.put("within", "")
        impatient.put("later", "", timeout=60)
        await_no_transactions(db)
    assert contents(db) == {"later": ""}


def test_nothing_leaves_until_the_server_has_answered_on_the_stream(db, relay):
    with baton.Client(relay.address) as client:
        client.admin.status()  # Connects, without opening the stream.
        relay.drop_replies()
        with pytest.raises(baton.DeadlineExceeded):
            client.put("k", "v", timeout=0.3)
    assert contents(db) == {}


def test_the_default_timeout_leaves_out_a_wait_for_work(server):
    with baton.Client(server.address, timeout=0.2) as db:
        txn = db.transaction()
        txn.start(timeout=60)
        start = time.monotonic()
        assert list(txn.scan(locking=Locking.SKIP_LOCKED, wait=0.5)) == []
        assert time.monotonic() - start >= 0.5


@pytest.fixture
def interruptible():
    """A test that is run in the background starts with SIGINT ignored."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


@pytest.mark.parametrize("wait", [
    lambda db, txn: db.add("hot", 1),
    lambda db, txn: db.run(lambda other: other.add("hot", 1), lock_keys=["also mine"]),
    lambda db, txn: (txn.get("mine", locking=Locking.WAIT), txn.get("hot", locking=Locking.WAIT)),
    lambda db, txn: (txn.add("a", 1), txn.add("hot", 1), txn.commit()),
], ids=["standalone", "run", "locking read", "commit"])
def test_ctrl_c_leaves_the_queue_and_frees_the_locks(db, threads, interruptible, wait):
    def press_ctrl_c():
        await_figure(db, "lock_waiters", 1)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    holder, txn = holding(db, "hot"), db.transaction(lock_timeout=600)
    threads.submit(press_ctrl_c)
    with pytest.raises(KeyboardInterrupt):
        wait(db, txn)

    eventually(lambda: [(lock.key, lock.queue_length) for lock in db.admin.locks().locks]
               == [(b"hot", 0)])
    holder.commit()
    assert db.add("hot", 0).value == 0 and db.count() == 1
    assert db.admin.status().figures["lock_timeouts"] == 0


def test_ctrl_c_ends_a_wait_that_its_signal_did_not_wake(db, threads, interruptible):
    """As when the signal comes just before the thread sleeps, or goes to another thread."""
    def press_ctrl_c():
        await_figure(db, "lock_waiters", 1)
        _thread.interrupt_main()

    holder = holding(db, "hot")
    threads.submit(press_ctrl_c)
    with pytest.raises(KeyboardInterrupt):
        db.add("hot", 1)

    await_figure(db, "lock_waiters", 0)
    holder.commit()
    assert db.count() == 0 and db.admin.status().figures["lock_timeouts"] == 0


def test_ctrl_c_cannot_land_inside_grpc(server):
    """Nor in a wait of `threading`. Both break, so neither may run on the calling thread."""
    gc.collect()  # What earlier tests left of gRPC has finalizers.
    called = set()
    sys.setprofile(lambda frame, *_: called.add(
        (frame.f_globals["__name__"].partition(".")[0], frame.f_code.co_name)))
    try:
        with baton.Client(server.address) as db:
            db.put("k", "v")
            db.admin.status()
            db.watch().close()
            db.watch()
    finally:
        sys.setprofile(None)
    assert ("baton", "watch") in called and ("threading", "wait") not in called
    assert [name for package, name in called if package == "grpc"] == []


def test_closing_fails_calls_and_frees_locks(server, db, threads):
    client = baton.Client(server.address)
    mine, theirs = holding(client, "mine"), holding(db, "theirs")
    waiting = threads.submit(client.add, "theirs", 1)
    await_figure(db, "lock_waiters", 1)
    client.close()
    client.close()
    assert isinstance(waiting.exception(), baton.OutcomeUnknown)
    for call in (client.ping, client.admin.status, mine.commit):
        with pytest.raises(baton.Unavailable, match="closed"):
            call()
    theirs.rollback()
    await_no_transactions(db)


def test_no_thread_outlives_a_closed_or_dropped_client(server):
    before = set(threading.enumerate())
    closed, dropped = baton.Client(server.address), baton.Client(server.address)
    for client in (closed, dropped):
        client.ping()
        client.admin.status()
    closed.close()
    del client, dropped
    eventually(lambda: set(threading.enumerate()) <= before)


def test_a_frozen_server_counts_as_lost_before_a_long_timeout(server, db, threads):
    db.ping()
    with server.frozen():
        patient = threads.submit(db.ping, timeout=100)
        calls = [threads.submit(db.ping), threads.submit(db.put, "k", "v", timeout=100)]
        assert [type(call.exception(timeout=50)) for call in calls] == [
            baton.Unavailable, baton.OutcomeUnknown]
    patient.result()


@pytest.mark.filterwarnings("ignore:coroutine .* was never awaited")
def test_an_interrupt_at_any_line_never_commits_half_a_transaction(db):
    """Ctrl-C can arrive anywhere, so this raises it at each line of the package in turn."""
    def transfer():
        with db.transaction() as txn:
            for step in (lambda: txn.get("a", locking=Locking.WAIT), lambda: txn.add("a", -1),
                         lambda: txn.add("b", 1)):
                try:
                    step()
                except KeyboardInterrupt:
                    if not swallowable:
                        raise

    def within(frame, function):
        return any(caller.f_code.co_name == function for caller, _ in walk_stack(frame))

    def trace(frame, event, _):
        nonlocal lines_left, swallowable
        if not frame.f_globals["__name__"].startswith("baton."):
            return None
        if event == "line" and (lines_left := lines_left - 1) == 0:
            if within(frame, "__del__"):  # Python would drop it.
                return None
            # From here in, the transaction knows of the call, and must not go on without it.
            swallowable = within(frame, "_transmit") or within(frame, "_hold")
            raise KeyboardInterrupt
        return trace

    db.apply([baton.Operation.put("a", "0"), baton.Operation.put("b", "0")])
    swallowed = 0
    for line in itertools.count(1):
        lines_left, swallowable = line, False
        with suppress(KeyboardInterrupt, baton.Aborted):
            sys.settrace(trace)
            try:
                transfer()
            finally:
                sys.settrace(None)
        with db.transaction(lock_keys=["a", "b"]) as check:
            assert int(check.get("a").value) + int(check.get("b").value) == 0
        if lines_left > 0:
            break
        swallowed += swallowable
    assert line > 100 and swallowed > 10


def test_a_call_that_grpc_cannot_start_fails_instead_of_hanging():
    with baton.Client("unix:\udc80") as db:
        for call in (db.ping, db.admin.status, db.watch):
            with pytest.raises(baton.Unavailable, match="could not call"):
                call()
