"""python-etcd3, whose stubs are compiled from etcd's own definitions."""

import queue
import threading
from contextlib import contextmanager

import pytest

from api import PATIENCE

etcd3 = pytest.importorskip("etcd3")

# Its thread for watches has no other way to end than an exception from the closed channel.
pytestmark = pytest.mark.filterwarnings("ignore:Exception in thread etcd3_watch")


@contextmanager
def connect(server, **options):
    host, port = server.endpoint.split(":")
    with etcd3.client(host, int(port), grpc_options=[("grpc.enable_http_proxy", 0)],
                      **options) as client:
        yield client
    for thread in threading.enumerate():
        if thread.name.startswith("etcd3_watch"):
            thread.join(PATIENCE)


@pytest.fixture
def client(server):
    with connect(server) as client:
        yield client


def test_keys(client):
    first = client.put("fruit/a", "apple").header.revision
    client.put("fruit/b", "banana")
    assert client.put("fruit/a", "apricot", prev_kv=True).prev_kv.value == b"apple"
    value, about = client.get("fruit/a")
    assert (value, about.create_revision, about.version) == (b"apricot", first, 2)
    assert [value for value, _ in client.get_prefix("fruit/", sort_order="descend")] == [
        b"banana", b"apricot"]
    assert client.delete("fruit/a") and not client.delete("fruit/a")
    assert client.delete_prefix("fruit/").deleted == 1
    assert list(client.get_all()) == []


def test_transactions(client):
    assert client.put_if_not_exists("seat", "ada") and not client.put_if_not_exists("seat", "bob")
    assert client.replace("seat", "ada", "cy") and not client.replace("seat", "ada", "di")
    ops = client.transactions
    succeeded, (_, [(value, _)]) = client.transaction(
        compare=[ops.version("seat") > 1, ops.value("seat") != "ada"],
        success=[ops.txn([ops.create("new") == 0], [ops.put("new", "1")], []), ops.get("new")],
        failure=[])
    assert (succeeded, value) == (True, b"1")


def test_watches(client):
    responses = queue.SimpleQueue()
    watch = client.add_watch_callback("a", responses.put)
    events, cancel = client.watch_prefix("a", prev_kv=True)
    client.put("a", "1")
    client.delete("a")
    assert responses.get(timeout=PATIENCE).events[0].value == b"1"
    assert [(type(event), event.prev_value) for event in (next(events), next(events))] == [
        (etcd3.events.PutEvent, b""), (etcd3.events.DeleteEvent, b"1")]
    client.cancel_watch(watch)
    cancel()


def test_a_watch_of_what_is_compacted(client):
    first, second = (client.put("a", "").header.revision for _ in range(2))
    client.compact(second)
    with pytest.raises(etcd3.exceptions.RevisionCompactedError) as caught:
        next(client.watch("a", start_revision=first)[0])
    assert caught.value.compacted_revision == second


def test_a_lease(client):
    lease = client.lease(3600)
    client.put("a", "1", lease=lease)
    assert (lease.refresh()[0].TTL, lease.granted_ttl, lease.keys) == (3600, 3600, [b"a"])
    with pytest.raises(etcd3.exceptions.PreconditionFailedError):
        client.lease(1, lease_id=lease.id)
    lease.revoke()
    assert (client.get("a"), lease.remaining_ttl) == ((None, None), -1)


def test_a_lock(client):
    with client.lock("job", ttl=3600) as lock:
        assert lock.is_acquired() and lock.refresh()[0].TTL == 3600
        assert not client.lock("job").release()
    assert not lock.is_acquired()


def test_the_servers_state(server, client):
    status, (member,) = client.status(), client.members
    assert status.db_size > 0 and status.leader.id == member.id
    assert member.client_urls == [f"http://{server.endpoint}"]
    assert list(client.list_alarms()) == []
    client.defragment()


@pytest.mark.baton_only
def test_certificates_and_a_user(secure, credentials):
    with connect(secure, ca_cert=credentials.ca, cert_cert=credentials.cert,
                 cert_key=credentials.key, user="shop", password=credentials.shop) as client:
        events, cancel = client.watch("shop/1")
        client.put("shop/1", "x")
        assert next(events).value == client.get("shop/1")[0] == b"x"
        cancel()
