"""The server's own guards, for callers that use gRPC without Baton's package."""

import grpc
import pytest

from baton.v1 import baton_pb2 as pb
from support import contents


@pytest.fixture
def ask(server):
    def ask(request):
        batch = pb.RequestBatch(requests=[request]).SerializeToString()
        (answer,) = channel.stream_stream("/baton.v1.Baton/Exchange")(iter([batch]))
        return pb.ResponseBatch.FromString(answer).responses[0]

    with grpc.insecure_channel(server.address, [("grpc.enable_http_proxy", 0)]) as channel:
        yield ask


def test_a_clear_of_everything_must_say_so(db, ask):
    db.put("c", "1")
    for clear in ({}, {"range": {"prefix": b""}}, {"range": {"start": b"b", "end": b""}}):
        refusal = ask(pb.Request(id=1, clear=clear)).error
        assert refusal.code == pb.ERROR_CODE_INVALID_ARGUMENT and "clear" in refusal.message
    assert contents(db) == {"c": "1"}
    assert ask(pb.Request(id=1, clear={"all": True})).count.count == 1


def test_an_unknown_group_is_skipped(db, ask):
    request = pb.Request(id=1, put={"key": b"k", "value": b"v"})
    group = b"\xa3\x06\x0a\x01x\xa4\x06"  # Field 100, and inside it what looks like a key.
    request.put.MergeFromString(group)
    assert group in request.SerializeToString()
    assert not ask(request).HasField("error")
    assert contents(db) == {"k": "v"}
