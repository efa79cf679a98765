"""Forks, green threads and the interpreter's exit: each works or says why not, and none hangs."""

import collections
import threading

import grpc._channel
import pytest

import baton
from support import await_no_transactions, contents, python

# Python 3.12 warns of any fork in a process with threads.
FORKING = ("-W", "ignore:This process:DeprecationWarning", "-c")


def test_a_process_can_exit_with_everything_open(server, db, importable):
    python("-c", f"""if True:
        import baton
        db = baton.Client({server.address!r})
        txn = db.transaction(lock_keys=["k"])
        txn.put("k", "v", if_absent=True)
        watch = db.watch()
    """)
    await_no_transactions(db)


def test_a_forked_child_is_told_and_the_parent_goes_on(server, importable):
    said = python(*FORKING, f"""if True:
        import baton, os
        with baton.Client({server.address!r}) as db, db.transaction(lock_keys=["k"]) as txn:
            if os.fork() == 0:
                try:
                    db.ping()
                except baton.InvalidArgument as error:
                    print(error, flush=True)
                db.close()
                os._exit(0)
            os.wait()
        print("committed")
    """)
    assert "forked" in said and said.endswith("committed\n")


def test_nothing_waits_in_a_forked_child(server, importable):
    said = python(*FORKING, f"""if True:
        import baton, os, signal
        db = baton.Client({server.address!r})
        db.apply(baton.Operation.put(str(key), bytes(1 << 20)) for key in range(3))
        txn, watch, scan = db.transaction(lock_keys=["k"]), db.watch(), db.scan()
        txn.start()
        if os.fork() == 0:
            signal.alarm(30)
            new = baton.Client({server.address!r})
            for call in (new.ping, new.admin.status, watch.next, lambda: list(scan)):
                try:
                    call()
                except baton.InvalidArgument as error:
                    print(error, flush=True)
            for end in (txn.rollback, watch.close, new.close):
                end()
            os._exit(0)
        assert os.wait()[1] == 0
        txn.commit()
    """)
    assert said.count("`spawn`") == 4


@pytest.mark.parametrize("before, outcome", [
    ("pass", "works"),
    ("with baton.Client(address) as used: used.ping()", "works"),
    ("other = grpc.insecure_channel(address, [('grpc.enable_http_proxy', 0)]); "
     "other.unary_unary('/grpc.health.v1.Health/Check')(b'')", "forked while gRPC was in use"),
], ids=["unused", "closed", "another library"])
def test_a_child_works_unless_grpc_was_running(server, importable, monkeypatch, before, outcome):
    if "grpc." in before:  # Or gRPC 1.51 itself may hang in a fork that follows a call so closely.
        monkeypatch.setenv("GRPC_ENABLE_FORK_SUPPORT", "0")
    assert outcome in python(*FORKING, f"""if True:
        import baton, grpc, os, signal
        address = {server.address!r}
        db = baton.Client(address)
        {before}
        if os.fork() == 0:
            signal.alarm(30)
            try:
                db.ping()
                print("works", flush=True)
            except baton.InvalidArgument as error:
                print(error, flush=True)
            os._exit(0)
        os.wait()
    """)


def test_a_finalizer_at_exit_can_end_things_but_not_call(server, db, importable):
    said = python("-c", f"""if True:
        import atexit, baton
        class Holder:
            def __init__(self):
                self.db = baton.Client({server.address!r})
                self.txn, self.watch = self.db.transaction(), self.db.watch()
                self.txn.put("uncommitted", "", if_absent=True)
            def __del__(self):
                for call in (self.db.ping, self.watch.next):
                    try:
                        call()
                    except baton.Unavailable as error:
                        print(error)
                for end in (self.txn.rollback, self.watch.close, self.db.close):
                    end()
                print("ended")
        holder = Holder()
        atexit.register(holder.db.put, "k", "at exit")
    """, timeout=60)
    assert said.count("`atexit`") == 2 and said.endswith("ended\n")
    assert contents(db) == {"k": "at exit"}


def test_closing_returns_on_a_thread_that_it_waits_for(db):
    db.ping()
    with db._core._session.endpoint._lock:  # As when the collector runs a finalizer in there.
        db.close()
    assert db._core._session.endpoint.closed


@pytest.mark.parametrize("start", [
    "monkey.patch_all()",
    "import baton; monkey.patch_all(ssl=False)",
    "monkey.patch_all(); import grpc.experimental.gevent as g; g.init_gevent()",
    "monkey.patch_all(thread=False)",
], ids=["patched first", "imported first", "gRPC told", "real threads"])
def test_it_works_under_gevent(server, importable, start):
    assert python("-c", f"""if True:
        from gevent import monkey
        {start}
        import baton, gevent
        def increment(txn):
            txn.put("n", str(int(txn.get("n").value) + 1))
        with baton.Client({server.address!r}) as db:
            db.put("n", "0")
            with db.watch("n") as watch:
                assert watch.next(timeout=0.01) is None
                gevent.joinall([gevent.spawn(db.run, increment) for _ in range(20)])
                print(next(watch).events[0].value, db.get("n").value)
    """, timeout=60) == "b'1' b'20'\n"


def test_closing_with_calls_open_closes_each_channel_once(server, monkeypatch):
    """Under gevent, gRPC counts the closings, and keeps a thread unless that comes to zero."""
    closings = collections.Counter()
    close = grpc._channel.Channel.close
    monkeypatch.setattr(grpc._channel.Channel, "close",
                        lambda channel: closings.update([channel]) or close(channel))
    others = set(threading.enumerate())
    with baton.Client(server.address) as db:
        db.ping()
        watch = db.watch()
        assert watch.next(timeout=0.01) is None
    for thread in set(threading.enumerate()) - others:
        if thread.name.startswith("baton-"):
            thread.join()
    assert list(closings.values()) == [1]


def test_eventlet_is_told_the_cure(server, importable):
    program = f"""if True:
        import eventlet, sys
        eventlet.monkey_patch(thread=sys.argv[1] == "green")
        import baton
        try:
            print(baton.Client({server.address!r}).add("n", 1).value)
        except baton.InvalidArgument as error:
            print(error)
    """
    assert "thread=False" in python("-W", "ignore", "-c", program, "green", timeout=60)
    assert python("-W", "ignore", "-c", program, "real", timeout=60) == "1\n"
