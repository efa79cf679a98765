"""What programs commonly do with etcd."""

from contextlib import suppress

import grpc

from api import NO_LEASE, get, prefix, put, unchanged
from support import eventually


def fill(db, start, count, value=b"v", **fields):
    """Returns the new keys, in order."""
    keys = [start + b"%05d" % n for n in range(count)]
    for first in range(0, count, 125):
        db.Txn(success=[put(key, value, **fields) for key in keys[first:first + 125]])
    return keys


def increment(db, key):
    """Compares and swaps as Kubernetes does. Returns the number that it stored."""
    number, revision = 0, 0
    while True:
        swap = db.Txn(compare=[unchanged(key, revision)],
                      success=[put(key, b"%d" % (number + 1))], failure=[get(key)])
        if swap.succeeded:
            return number + 1
        (kv,) = swap.responses[0].response_range.kvs
        assert kv.mod_revision > revision
        number, revision = int(kv.value), kv.mod_revision


def put_briefly(db, *keys):
    """Puts the keys with a lease of a second. Returns the lease and the revision."""
    while True:
        lease = db.grant(1)
        try:
            return lease, db.Txn(success=[put(key, lease=lease) for key in keys]).header.revision
        except grpc.RpcError as error:  # On a busy machine, the second may be over.
            assert (error.code(), error.details()) == NO_LEASE


def until_served(call):
    def attempt():
        with suppress(grpc.RpcError):
            return call()

    return eventually(attempt)


def await_contenders(db, name, count):
    """Of a lock or an election."""
    eventually(lambda: db.Range(**prefix(name + b"/"), count_only=True).count == count)
