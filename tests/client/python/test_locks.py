"""Named locks and elections: fair turns, fencing, and holders and servers that go away."""

import signal
import subprocess
import sys
import threading
from contextlib import suppress

import pytest

import baton
from baton import Leader
from support import Server, await_no_transactions, contents, eventually

LONG = 600  # A lease that no test outlasts.


def contend(db, threads, work=lambda lock: lock.version, **options):
    """Starts a contender for "lock", and returns once it is in the queue."""
    def take_turn():
        with db.lock("lock", **{"ttl": LONG, **options}) as lock:
            return work(lock)

    before = db.count(prefix="lock/")
    turn = threads.submit(take_turn)
    eventually(lambda: db.count(prefix="lock/") > before)
    return turn


def is_reachable(db):
    """Just after a restart, a call may share the connection of a watch's last failed try."""
    with suppress(baton.Unavailable):
        db.ping()
        return True


def last_contender(db):
    return max(db.scan(prefix="lock/"), key=lambda entry: entry.metadata.created)


def test_turns_come_in_the_order_of_arrival(db, threads):
    order = []
    with db.lock("lock", ttl=LONG) as first:
        turns = [contend(db, threads, lambda lock, n=n: order.append(n) or lock.version)
                 for n in range(8)]
        assert order == []
    versions = [first.version] + [turn.result() for turn in turns]
    assert order == list(range(8)) and versions == sorted(set(versions))
    assert (db.count(), db.leases()) == (0, [])


def test_the_keys_follow_the_recipe_that_other_libraries_share(db, threads):
    with db.lock("lock", ttl=LONG) as lock:
        (entry,) = db.scan()
        assert (entry.key, entry.metadata.lease, entry.metadata.created) == (
            b"lock/%x" % lock.lease.id, lock.lease.id, lock.version)
        assert lock.key == entry.key

    # The foreign holder's key is written again, but is still the oldest.
    foreign = db.grant_lease(LONG).id
    db.put(f"lock/{foreign:x}", "a", lease=foreign)
    turn = contend(db, threads)
    db.put(f"lock/{foreign:x}", "b", lease=foreign)
    assert db.leader("lock").value == b"b" and not turn.done()
    db.delete(f"lock/{foreign:x}")
    turn.result()


def test_a_key_that_loses_its_lease_loses_the_lock(db, threads):
    with db.lock("lock", ttl=LONG) as holder:
        turn = contend(db, threads)
        db.put(holder.key, "for ever")
        assert turn.result() > holder.version


def test_a_holder_hears_that_its_key_was_deleted(db):
    with db.lock("lock", ttl=3) as holder:
        db.delete(holder.key)
        assert holder.lease.wait_ended(timeout=LONG) and not holder.lease.alive


def test_other_keys_under_the_name_are_no_contenders(db):
    for key in ("lock", "lock/", "lock/0", "lock/17", "lock/1x", "lock/note"):
        db.put(key, "")
    with db.lock("lock/1", timeout=0), db.lock("lock/b", timeout=0), db.lock("lock", timeout=0):
        assert len(db.leases()) == 3


@pytest.mark.parametrize("timeout", [0, 0.1])
def test_a_timeout_names_the_holder_and_leaves_the_queue(db, timeout):
    with db.lock("lock", ttl=LONG) as holder:
        with pytest.raises(baton.LockTimeout, match=holder.key.decode()) as failure:
            db.lock("lock", ttl=LONG, timeout=timeout)
        assert failure.value.keys == (holder.key,)
        eventually(lambda: [lease.id for lease in db.leases()] == [holder.lease.id])


def test_a_contender_that_leaves_gives_nobody_the_lock(db, threads):
    with db.lock("lock", ttl=LONG) as holder:
        leaver = contend(db, threads, ttl=6)
        leaving = last_contender(db)
        last = contend(db, threads, lambda lock: db.get(holder.key))
        db.revoke_lease(leaving.metadata.lease)
        with pytest.raises(baton.ConditionFailed) as failure:
            leaver.result()
        assert failure.value.keys == (leaving.key,) and not last.done()
    assert last.result() is None


def test_a_contender_whose_key_was_deleted_gets_no_turn(db, threads):
    with db.lock("lock", ttl=LONG):
        turn = contend(db, threads)
        db.delete(last_contender(db).key)
    with pytest.raises(baton.ConditionFailed, match="lost its place"):
        turn.result()
    eventually(lambda: db.leases() == [])


def test_ctrl_c_leaves_the_queue(db, threads):
    def press_ctrl_c():
        eventually(lambda: db.count(prefix="lock/") == 2)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with db.lock("lock", ttl=LONG):
        threads.submit(press_ctrl_c)
        with pytest.raises(KeyboardInterrupt):
            db.lock("lock", ttl=LONG)
        signal.signal(signal.SIGINT, previous)
        eventually(lambda: len(db.leases()) == 1)


def test_closing_a_client_ends_its_holds_and_its_waits(server, db, threads):
    with baton.Client(server.address) as client:
        holder = client.lock("lock", ttl=LONG)
        turn = contend(client, threads)
    with pytest.raises(baton.Unavailable, match="closed"):
        turn.result()
    assert not holder.lease.alive
    eventually(lambda: db.count() == 0)


PAUSED_HOLDER = """if True:
    import os, signal, sys
    import baton

    def pause_once(txn):
        txn.get("k", locking=baton.Locking.WAIT)
        txn.put("k", "stale")
        print(lock.version, flush=True)
        os.kill(os.getpid(), signal.SIGSTOP)

    with baton.Client(sys.argv[1]) as db, db.lock("lock", ttl=4) as lock:
        for function in (pause_once, lambda txn: txn.put("k", "stale")):
            try:
                lock.run(function, idle_timeout=3600)
            except baton.Error as error:
                print(error.code)
        print(lock.lease.wait_ended())
"""


def test_a_paused_holder_blocks_nobody_and_writes_nothing(server, db, importable):
    command = [sys.executable, "-c", PAUSED_HOLDER, server.address]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as paused:
        try:
            version = int(paused.stdout.readline())
            with db.lock("lock", ttl=LONG) as lock:
                assert lock.version > version
                lock.run(lambda txn: txn.put("k", "fresh"), lock_timeout=15)
            paused.send_signal(signal.SIGCONT)
            assert paused.stdout.read().split() == ["ABORTED", "CONDITION_FAILED", "True"]
        finally:
            paused.kill()
    assert db.get("k").value == b"fresh"


def test_the_helper_retries_conflicts_while_the_lock_is_held(db):
    def increment(txn):
        count = int(txn.get("n").value)
        if count == 0:
            db.add("n", 10)
        txn.put("n", str(count + 1))
        return count + 1

    db.put("n", "0")
    with db.lock("lock", ttl=LONG) as lock:
        run = lock.run(increment)
    assert (run.value, run.retries, db.get("n").version) == (11, 1, run.version)


@pytest.mark.parametrize("lose", [
    lambda db, lock: lock.release(),
    lambda db, lock: db.revoke_lease(lock.lease.id),
    lambda db, lock: (db.delete(lock.key), db.put(lock.key, "", lease=lock.lease.id)),
    lambda db, lock: db.put(lock.key, ""),
], ids=["released", "revoked", "created again", "without its lease"])
def test_the_helper_commits_nothing_once_the_lock_is_lost(db, lose):
    calls = []

    def write(txn):
        calls.append(txn.put("k", "v"))
        lose(db, lock)  # After the helper's check, so only the commit can notice.

    with db.lock("lock", ttl=LONG) as lock:
        for _ in range(2):
            with pytest.raises(baton.ConditionFailed, match="no longer held") as failure:
                lock.run(write)
            assert failure.value.keys == (lock.key,)
        assert not lock.lease.alive
    assert (len(calls), db.get("k")) == (1, None)
    await_no_transactions(db)


def test_a_successor_can_repeat_an_idempotency_id(db):
    runs = []
    for _ in range(2):
        with db.lock("lock", ttl=LONG) as lock:
            runs.append(lock.run(lambda txn: txn.add("n", 1) or lock.key, idempotency_id="tick"))
    assert [(run.version, run.replayed) for run in runs] == [
        (runs[0].version, False), (runs[0].version, True)]
    assert runs[1].value == runs[0].value != lock.key
    assert contents(db) == {"n": "1"}


@pytest.mark.parametrize("end", ["kill", "stop"])
def test_the_holder_and_the_queue_outlast_a_restart(server, db, threads, end):
    with db.lock("lock", ttl=LONG) as holder:
        turns = [contend(db, threads, lambda lock: lock.run(lambda txn: txn.add("n", 1)).version)
                 for _ in range(3)]
        getattr(server, end)()
        server.start()
        eventually(lambda: is_reachable(db))
        written = holder.run(lambda txn: txn.put("n", "10")).version
        assert not any(turn.done() for turn in turns)
    versions = [written] + [turn.result() for turn in turns]
    assert versions == sorted(versions) and db.get("n").value == b"13"


def test_a_contender_outlasts_lost_connections(db, relay, unlucky, threads):
    with db.lock("lock", ttl=LONG):
        turn = threads.submit(unlucky.lock, "lock", ttl=LONG)
        eventually(lambda: db.count(prefix="lock/") == 2)
        waiting = last_contender(db)
        relay.drop_replies()
    relay.cut()
    assert turn.result().version == waiting.metadata.created


def test_an_absent_server_is_unavailable(server, db):
    server.kill()
    with pytest.raises(baton.Unavailable):
        db.lock("lock")


def test_locks_need_no_history(tmp_path, threads):
    with Server(tmp_path / "server", "--durability", "none") as server:
        with baton.Client(server.address) as db:
            with db.lock("lock", ttl=LONG):
                turns = [contend(db, threads) for _ in range(3)]
            versions = [turn.result() for turn in turns]
            assert versions == sorted(set(versions))


def test_an_election_shows_its_leader(db, threads):
    assert db.leader("boss") is None
    with db.campaign("boss", "ada", ttl=LONG) as ada:
        running = threads.submit(db.campaign, "boss", "bob", ttl=LONG)
        eventually(lambda: db.count(prefix="boss/") == 2)
        assert db.leader("boss") == Leader(b"ada", ada.version)
    with running.result() as bob:
        assert db.leader("boss") == Leader(b"bob", bob.version)
    assert db.leader("boss") is None


def test_a_refused_candidate_leaves_no_lease(db):
    with pytest.raises(baton.TooLarge):
        db.campaign("boss", bytes(3 << 20), ttl=LONG)
    eventually(lambda: db.leases() == [])


@pytest.mark.parametrize("kind, cause, call", [
    (TypeError, "name must be bytes or str", lambda db: db.lock(None)),
    (TypeError, "value must be bytes or str", lambda db: db.campaign("boss", 5)),
    (TypeError, "timeout must be seconds", lambda db: db.lock("lock", timeout="1s")),
    (baton.InvalidArgument, "name is empty", lambda db: db.leader("")),
    (baton.InvalidArgument, "ttl must be positive", lambda db: db.lock("lock", ttl=0)),
])
def test_bad_arguments_are_refused_with_their_cause(closed_db, kind, cause, call):
    with pytest.raises(kind, match=cause):
        call(closed_db)
