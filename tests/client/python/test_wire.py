"""What the client sends and keeps, against a mock whose answers the test chooses."""

from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

import baton
from baton.v1 import baton_pb2 as pb

TOKEN = bytes(range(256)) * 4096
LAST_ID = 2**64 - 1


class Mock(grpc.GenericRpcHandler):
    def __init__(self):
        self.begins, self.watches = [], []
        self.commit_errors = []

    def service(self, call):
        coding = {"response_serializer": lambda message: message.SerializeToString()}
        if call.method.endswith("/Watch"):
            return grpc.unary_stream_rpc_method_handler(
                self._watch, pb.WatchRequest.FromString, **coding)
        return grpc.stream_stream_rpc_method_handler(
            self._exchange, pb.RequestBatch.FromString, **coding)

    def _exchange(self, batches, _):
        for batch in batches:
            yield pb.ResponseBatch(responses=map(self._answer, batch.requests))

    def _answer(self, request):
        if request.HasField("begin"):
            self.begins.append(request.begin)
        if request.HasField("commit") and self.commit_errors:
            return pb.Response(id=request.id, error=self.commit_errors.pop())
        return pb.Response(id=request.id)

    def _watch(self, request, _):
        """Gives one commit and hangs up. Each time, it has restarted with a new history id."""
        self.watches.append((request.after, request.history))
        version = request.after + 1
        yield pb.WatchResponse(version=request.after, history=LAST_ID - version)
        yield pb.WatchResponse(version=version, history=LAST_ID - version,
                               events=[pb.Event(key=b"k", version=version)])


@pytest.fixture
def mock():
    return Mock()


@pytest.fixture
def db(mock):
    with ThreadPoolExecutor(4) as pool:
        server = grpc.server(pool, handlers=[mock])
        port = server.add_insecure_port("127.0.0.1:0")
        server.start()
        with baton.Client(f"127.0.0.1:{port}") as client:
            yield client
        server.stop(0).wait()


def test_strict_and_a_large_token_reach_the_retry(mock, db):
    mock.commit_errors.append(pb.Error(code=pb.ERROR_CODE_CONFLICT, retry_token=TOKEN))
    assert db.run(lambda txn: txn.put("k", "v"), strict=True).retries == 1
    db.transaction(strict=True).start()
    db.transaction().start()
    assert [(begin.strict, begin.retry_token) for begin in mock.begins] == [
        (True, b""), (True, TOKEN), (True, b""), (False, b"")]


def test_a_spent_budget_for_ids_is_not_retried(mock, db):
    mock.commit_errors.append(pb.Error(code=pb.ERROR_CODE_TOO_MANY_IDS))
    with pytest.raises(baton.TooManyIds):
        db.run(lambda txn: txn.put("k", "v"), idempotency_id="id")
    assert len(mock.begins) == 1


def test_a_watch_resumes_with_the_history_id_that_came_with_its_version(mock, db):
    with db.watch(after=10, history=7) as watch:
        for version in (11, 12, 13):
            change = next(watch)
            assert (change.version, change.history) == (version, LAST_ID - version)
            assert (watch.version, watch.history) == (version, LAST_ID - version)
    assert mock.watches == [(10, 7), (11, LAST_ID - 11), (12, LAST_ID - 12)]
