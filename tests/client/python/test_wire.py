"""What the client sends and keeps, against a mock whose answers the test chooses."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

import baton
import baton.aio
from baton.v1 import baton_pb2 as pb
from support import eventually

TOKEN = bytes(range(256)) * 4096
LAST_ID = 2**64 - 1
KIB = 1 << 10


def describe(request: pb.Request | pb.Operation) -> str:
    """Such as "get a" or "writes(put b, add c)"."""
    kind = request.WhichOneof("operation")
    body = getattr(request, kind)
    if isinstance(body, pb.WritesRequest):
        return f"{kind}({', '.join(map(describe, body.operations))})"
    return f"{kind} {body.key.decode()}" if hasattr(body, "key") else kind


class Mock(grpc.GenericRpcHandler):
    def __init__(self):
        self.begins, self.watches = [], []
        self.commit_errors = []
        self.standalone_error = None
        self.requests = []  # Those of transactions.
        self.awake = threading.Event()
        self.awake.set()

    def heard(self) -> list[str]:
        return [describe(request) for request in self.requests]

    def service(self, call):
        coding = {"response_serializer": lambda message: message.SerializeToString()}
        if call.method.endswith("/Watch"):
            return grpc.unary_stream_rpc_method_handler(
                self._watch, pb.WatchRequest.FromString, **coding)
        return grpc.stream_stream_rpc_method_handler(
            self._exchange, pb.RequestBatch.FromString, **coding)

    def _exchange(self, batches, _):
        for batch in batches:
            self.awake.wait()
            yield pb.ResponseBatch(responses=map(self._answer, batch.requests))

    def _answer(self, request):
        if request.transaction:
            self.requests.append(request)
        if request.HasField("begin"):
            self.begins.append(request.begin)
        if request.HasField("commit_writes") and self.commit_errors:
            return pb.Response(id=request.id, error=self.commit_errors.pop())
        if request.id and not request.transaction and self.standalone_error:
            return pb.Response(id=request.id, error=self.standalone_error)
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
def address(mock):
    with ThreadPoolExecutor(4) as pool:
        server = grpc.server(pool, handlers=[mock])
        port = server.add_insecure_port("127.0.0.1:0")
        server.start()
        yield f"127.0.0.1:{port}"
        mock.awake.set()
        server.stop(0).wait()


@pytest.fixture(autouse=True)
def never_slow(monkeypatch):
    """Or a busy machine could change how the writes are grouped."""
    monkeypatch.setattr("baton._internal.transaction_state._SILENCE_MAX", 3600)


@pytest.fixture
def db(address):
    with baton.Client(address) as client:
        yield client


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


def test_a_failure_on_a_stream_that_lives_on_is_not_waited_out(mock, address):
    failed_log = pb.Error(code=pb.ERROR_CODE_UNAVAILABLE, message="the log has failed")
    mock.standalone_error = failed_log
    for addresses in ([address], [address, address.replace("127.0.0.1", "localhost")]):
        with baton.Client(addresses, timeout=600) as db:
            with pytest.raises(baton.Unavailable, match="the log has failed"):
                db.put("k", "v", idempotency_id="id")
    mock.commit_errors.append(failed_log)
    with baton.Client(address) as db, pytest.raises(baton.Unavailable, match="the log has failed"):
        db.run(lambda txn: txn.get("k") or txn.put("k", "v"), timeout=600)
    assert len(mock.begins) == 1


def test_only_a_run_with_an_id_sends_its_value(mock, db):
    db.run(lambda txn: txn.get("k") or 7)
    db.run(lambda txn: txn.get("k") or 7, idempotency_id="id", fingerprint="f", idempotency_ttl=2)
    assert mock.heard() == ["begin", "get k", "commit", "begin", "get k", "commit_writes()"]
    assert mock.requests[-1].commit_writes.result == b"7"
    assert mock.begins[1].idempotency == pb.IdempotencyOptions(fingerprint=b"f", ttl_ms=2000)


def test_writes_travel_with_the_commit(mock, db):
    with db.transaction() as txn:
        txn.get("a")
        txn.put("b", "1", ttl=2)
        txn.delete("c")
        txn.add("d", -1, min=0)
    assert mock.heard() == ["begin", "get a", "commit_writes(put b, delete c, add d)"]
    put, _, add = mock.requests[-1].commit_writes.operations
    assert put.put == pb.PutRequest(key=b"b", value=b"1", ttl_ms=2000)
    assert add.add == pb.AddRequest(key=b"d", delta=-1, min=0)


def test_gathered_calls_keep_their_order_around_held_writes(mock, address):
    async def main():
        async with baton.aio.Client(address) as db, db.transaction() as txn:
            await asyncio.gather(txn.put("a", ""), txn.get("a"), txn.add("b", 1), txn.delete("c"))

    asyncio.run(main())
    assert mock.heard() == ["begin", "writes(put a)", "get a", "commit_writes(add b, delete c)"]


@pytest.mark.parametrize("call, heard", [
    (lambda txn: txn.get("k"), "get k"),
    (lambda txn: txn.mget(["k"]), "mget"),
    (lambda txn: txn.scan(), "scan"),
    (lambda txn: txn.count(), "count"),
    (lambda txn: txn.put("k", "", if_absent=True), "put k"),
    (lambda txn: txn.delete("k", if_version=1), "delete k"),
    (lambda txn: txn.expire("k", 1), "expire k"),
    (lambda txn: txn.clear(prefix="k"), "clear"),
    (lambda txn: txn.savepoint("s"), "savepoint"),
    (lambda txn: txn.rollback_to("s"), "rollback_to"),
    (lambda txn: txn.ping(), "ping"),
])
def test_held_writes_leave_before_any_other_request(mock, db, call, heard):
    with db.transaction() as txn:
        txn.put("a", "")
        txn.add("b", 1)
        call(txn)
    assert mock.heard() == ["begin", "writes(put a, add b)", heard, "commit"]


def test_a_retry_carries_only_its_own_writes(mock, db):
    keys = iter("ab")
    mock.commit_errors.append(pb.Error(code=pb.ERROR_CODE_CONFLICT))
    db.run(lambda txn: txn.put(next(keys), ""), idempotency_id="id")
    assert mock.heard() == ["begin", "commit_writes(put a)", "begin", "commit_writes(put b)"]


def test_writes_leave_once_there_are_1024(mock, db):
    with db.transaction() as txn:
        for _ in range(1024):
            txn.delete("k")
        eventually(lambda: len(mock.requests) == 2)
        for _ in range(1023):
            txn.delete("k")
    _, first, last = mock.requests
    assert (len(first.writes.operations), len(last.commit_writes.operations)) == (1024, 1023)


def test_writes_leave_at_32_kib_and_a_large_one_goes_alone(mock, db):
    with db.transaction() as txn:
        txn.put("a", bytes(31 * KIB))
        txn.put("b", bytes(KIB))
        eventually(lambda: len(mock.requests) == 2)
        txn.put("c", bytes(31 * KIB))
        txn.put("large", bytes(32 * KIB))
        eventually(lambda: len(mock.requests) == 4)
        txn.put("d", "")
    assert mock.heard() == [
        "begin", "writes(put a, put b)", "writes(put c)", "put large", "commit_writes(put d)"]


def test_a_loop_of_writes_cannot_outrun_the_server(mock, db):
    mock.awake.clear()
    txn = db.transaction()
    with pytest.raises(baton.DeadlineExceeded, match="no answer"):
        for _ in range(1100):
            txn.put("k", bytes(KIB), timeout=0.5)


def test_a_rollback_and_a_drop_send_no_held_write(mock, db):
    for end in (baton.Transaction.rollback, lambda txn: None):
        txn = db.transaction()
        txn.put("k", "")
        end(txn)
        del txn
    db.ping()
    assert mock.heard() == ["begin", "rollback"] * 2


def test_a_withdrawn_commit_takes_its_writes_with_it(mock, db):
    mock.awake.clear()  # Nothing leaves until the server has answered on the stream.
    txn = db.transaction()
    txn.put("k", "")
    with pytest.raises(baton.DeadlineExceeded, match="no answer"):
        txn.commit(timeout=0.2)
    mock.awake.set()
    db.ping()
    assert mock.heard() == ["begin", "rollback"]


def test_a_watch_resumes_with_the_history_id_that_came_with_its_version(mock, db):
    with db.watch(after=10, history=7) as watch:
        for version in (11, 12, 13):
            change = next(watch)
            assert (change.version, change.history) == (version, LAST_ID - version)
            assert (watch.version, watch.history) == (version, LAST_ID - version)
    assert mock.watches == [(10, 7), (11, LAST_ID - 11), (12, LAST_ID - 12)]
