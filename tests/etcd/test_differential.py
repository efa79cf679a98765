"""Baton answers random requests as a real etcd does."""

import grpc
import pytest

from api import Client, Code
from comparison import Comparison, Mismatch
from revisions import messages_in
from servers import SCALE

# etcd could not be the one under test: it gives no progress once a watch has been compacted.
pytestmark = [pytest.mark.baton_only, pytest.mark.timeout(240 * SCALE)]

MUST_BE_SEEN = {
    "Range", "Put", "DeleteRange", "Txn", "Compact", "LeaseGrant", "LeaseRevoke", "LeaseKeepAlive",
    "LeaseTimeToLive", "LeaseLeases", "Watch", "PUT", "DELETE", "compacted watch",
    "mvcc: watcher range is empty", "mvcc: duplicate watch ID provided on the WatchStream",
    *(f"etcdserver: {text}" for text in [
        "mvcc: required revision has been compacted", "too large lease TTL", "key not found",
        "mvcc: required revision is a future revision", "key is not provided", "value is provided",
        "lease is provided", "duplicate key given in txn request", "request is too large",
        "too many operations in txn request", "requested lease not found", "lease already exists"])}


def test_one_server(seed, etcd, db):
    comparison = Comparison(seed, etcd.connect(), [db])
    comparison.run(3000 * SCALE)
    assert MUST_BE_SEEN - set(comparison.seen) == set()


def test_the_nodes_of_a_cluster(seed, etcd, cluster):
    clients = [node.connect() for node in cluster.roles()]
    Comparison(seed + 1, etcd.connect(), clients).run(1200 * SCALE)


class Faulty(Client):
    """Passes each message of one type through `fault`, and so each error of that code."""

    def __init__(self, client, kind, fault):
        self.channel, self.metadata = client.channel, client.metadata
        self._kind, self._fault = kind, fault

    def call(self, method, request):
        try:
            return self._spoil(super().call(method, request))
        except grpc.RpcError as error:
            if error.code() == self._kind:
                self._fault(error)
            raise

    def open(self, method, requests):
        return map(self._spoil, super().open(method, requests))

    def _spoil(self, response):
        for message in messages_in(response):
            if message.DESCRIPTOR.name == self._kind:
                self._fault(message)
        return response


@pytest.mark.parametrize("kind, fault", [
    pytest.param("RangeResponse", lambda range: range.ClearField("more"), id="a flag is lost"),
    pytest.param("KeyValue", lambda kv: setattr(kv, "mod_revision", kv.mod_revision + 1),
                 id="a revision is in a gap"),
    pytest.param("Event", lambda event: event.ClearField("prev_kv"), id="a previous value is lost"),
    pytest.param("WatchResponse", lambda response: response.ClearField("events"),
                 id="events are lost"),
    pytest.param(Code.NOT_FOUND, lambda error: setattr(error, "details", lambda: "no such lease"),
                 id="an error has another text"),
])
def test_the_comparison_notices_when(kind, fault, etcd, db):
    with pytest.raises(Mismatch, match="--- etcd"):
        Comparison(1, etcd.connect(), [Faulty(db, kind, fault)]).run(1000)
