"""What the tests of three servers share."""

import threading
from contextlib import suppress

import baton
from support import eventually

# Longer than usual, so that a busy machine does not depose a leader behind a test's back.
PATIENT = ("--election-timeout", "1s")


def roles(cluster, security=None):
    """The leader and then the followers, once all three are up and have caught up."""
    def settled():
        with suppress(baton.Unavailable):
            members = db.admin.cluster().members
            if (sorted(member.role for member in members) == ["follower", "follower", "leader"]
                    and all(member.answering and member.position >= version for member in members)):
                return sorted(members, key=lambda member: member.role != "leader")

    with baton.Client(cluster.addresses, security=security) as db:
        version = db.scan(limit=1).version
        return [cluster.nodes[member.name] for member in eventually(settled)]


def name_of(cluster, server):
    return next(name for name, node in cluster.nodes.items() if node is server)


def increment(txn, key):
    entry = txn.get(key, locking=baton.Locking.WAIT)
    txn.put(key, str(int(entry.value) + 1 if entry else 1))


class Load:
    """Calls each function over and over with a new number, on a thread of its own."""

    def __init__(self, threads, **work):
        self.counts = dict.fromkeys(work, 0)
        self._done = threading.Event()
        self._loops = [threads.submit(self._loop, *item) for item in work.items()]

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._done.set()
        for loop in self._loops:
            loop.result()

    def await_progress(self):
        before = dict(self.counts)
        eventually(lambda: any(loop.done() for loop in self._loops)
                   or all(self.counts[name] > before[name] + 3 for name in before))

    def _loop(self, name, function):
        while not self._done.is_set():
            function(f"{name}/{self.counts[name]}")
            self.counts[name] += 1
