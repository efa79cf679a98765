"""A follower passes the calls of stock gRPC clients on to the leader."""

import itertools
import queue

import grpc
import pytest

import baton
from baton.v1 import baton_pb2 as pb
from baton.v1 import status_details_pb2
from cluster_support import PATIENT, name_of, roles
from support import Cluster, await_figure, contents, holding


class Stock:
    """Calls one node as generated code would."""

    def __init__(self, channel):
        def method(shape, name, response):
            return shape(f"/baton.v1.Baton/{name}", lambda request: request.SerializeToString(),
                         response.FromString)

        self.channel = channel
        self.get = method(channel.unary_unary, "Get", pb.GetResponse)
        self.put = method(channel.unary_unary, "Put", pb.WriteResponse)
        self.scan = method(channel.unary_stream, "Scan", pb.ScanResponse)
        self.watch = method(channel.unary_stream, "Watch", pb.WatchResponse)
        self.transact = method(channel.stream_stream, "Transact", pb.Response)
        self.exchange = method(channel.stream_stream, "Exchange", pb.ResponseBatch)


@pytest.fixture
def cluster(tmp_path):
    with Cluster(tmp_path, *PATIENT) as cluster:
        yield cluster


@pytest.fixture
def db(cluster):
    with baton.Client(cluster.addresses) as client:
        yield client


@pytest.fixture
def stock(cluster):
    _, follower, _ = roles(cluster)
    with grpc.insecure_channel(follower.address, [("grpc.enable_http_proxy", 0)]) as channel:
        yield Stock(channel)


@pytest.fixture
def requests():
    """For a stream that stays open."""
    messages = queue.SimpleQueue()
    yield messages
    messages.put(None)


def error_of(call):
    """Baton's own details of how the call has ended, if it has any."""
    details = dict(call.trailing_metadata()).get("grpc-status-details-bin")
    return details and pb.Error.FromString(
        status_details_pb2.StatusDetails.FromString(details).details[0].value)


def test_every_shape_of_call_works(db, stock):
    watch = stock.watch(pb.WatchRequest(after=db.scan().version))
    next(watch)

    stock.put(pb.PutRequest(key=b"a", value=b"1"))
    assert stock.get(pb.GetRequest(key=b"a")).value == b"1"

    answers = stock.transact(iter([pb.Request(put={"key": b"b"}), pb.Request(commit={})]))
    assert list(answers)[-1].write.version

    (batch,) = stock.exchange(iter([pb.RequestBatch(requests=[{"id": 7, "put": {"key": b"c"}}])]))
    assert batch.responses[0].id == 7 and batch.responses[0].write.version

    pages = stock.scan(pb.ScanRequest())
    assert [item.key for page in pages for item in page.items] == [b"a", b"b", b"c"]

    keys = (event.key for response in watch for event in response.events)
    assert list(itertools.islice(keys, 3)) == [b"a", b"b", b"c"]
    watch.cancel()


def test_writes_whose_leader_dies_end_in_a_status_that_nobody_retries(cluster, db, stock, requests):
    leader, _, _ = roles(cluster)
    holder = holding(db, "k")
    unary = stock.put.future(pb.PutRequest(key=b"k"))
    stream = stock.exchange(iter(requests.get, None))
    requests.put(pb.RequestBatch(requests=[{"id": 1, "put": {"key": b"k"}}]))
    await_figure(db, "lock_waiters", 2)
    leader.kill()

    assert unary.code() == grpc.StatusCode.UNKNOWN
    assert error_of(unary).code == pb.ERROR_CODE_OUTCOME_UNKNOWN
    with pytest.raises(grpc.RpcError, match="OUTCOME_UNKNOWN"):
        list(stream)
    assert stream.code() == grpc.StatusCode.UNKNOWN
    assert error_of(stream) is None  # Details would say that the put has not run.
    with pytest.raises(baton.Unavailable):
        holder.get("k")


def test_a_handover_repeats_a_waiting_write_and_ends_a_stream(cluster, db, stock, requests):
    _, _, other = roles(cluster)
    holder = holding(db, "unary", "streamed")
    unary = stock.put.future(pb.PutRequest(key=b"unary", value=b"1"))
    stream = stock.exchange(iter(requests.get, None))
    requests.put(pb.RequestBatch(requests=[{"id": 1, "put": {"key": b"streamed"}},
                                           {"id": 2, "put": {"key": b"free", "value": b"1"}}]))
    assert [response.id for response in next(stream).responses] == [2]
    await_figure(db, "lock_waiters", 2)
    db.admin.transfer_leadership(name_of(cluster, other))

    assert unary.result().version
    with pytest.raises(grpc.RpcError):
        next(stream)
    assert stream.code() == grpc.StatusCode.UNAVAILABLE
    assert error_of(stream).leader == other.address
    assert contents(db) == {"free": "1", "unary": "1"}
    with pytest.raises(baton.Unavailable):
        holder.get("unary")


def test_the_members_own_service_turns_a_client_away(db, stock):
    talk = stock.channel.stream_stream("/baton.peer.v1.Peer/Talk")
    for message in (b"", b"\xff" * 100, b"\x0a\x80\x80\x40" + bytes(1 << 20)):
        answers = talk(iter([message]))
        assert next(answers)  # The challenge.
        with pytest.raises(grpc.RpcError):
            next(answers)
    stock.put(pb.PutRequest(key=b"k", value=b"v"))
    assert contents(db) == {"k": "v"}
