"""Garbage on the port and in messages gets an error, and harms nobody else."""

import random
import socket
from contextlib import suppress

import grpc
import pytest

from api import METHODS, PATIENCE, Code, delete, get, nested, path_of, pb, put, refused, unchanged
from revisions import messages_in
from servers import SCALE
from support import MIB

pytestmark = [pytest.mark.baton_only, pytest.mark.timeout(240 * SCALE)]

PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
POST = b"POST /v3/kv/range HTTP/1.1\r\nHost: localhost\r\n"
EXTREMES = [0, 1, -1, 2**31 - 1, -2**31, 2**53, 2**63 - 1, -2**63]


def dial(server):
    host, port = server.endpoint.split(":")
    return socket.create_connection((host, int(port)), timeout=PATIENCE)


def send_bytes(db, method, data):
    """Returns the first response, if there is one."""
    responses = db.channel.stream_stream(path_of(method))(iter([data]), timeout=PATIENCE)
    return next(responses, None)


def test_garbage_on_the_port(seed, server, db):
    noise = random.Random(seed).randbytes
    stream = db.watch(key=b"a")
    for data in [b"", b"P", PREFACE[:10], PREFACE, PREFACE + noise(500), noise(1), noise(70_000),
                 b"\x16\x03\x01" + noise(200), b"\r\n" * 9000, b"GET " + b"/" * MIB,
                 b"GET /version HTTP/9\r\n\r\n", POST + b"X: y\r\n" * 50_000,
                 POST + b"Content-Length: -1\r\n\r\n", POST + b"Content-Length: 50\r\n\r\n{",
                 POST + b"Content-Length: 99999999999999999999\r\n\r\n{}",
                 POST + b"Transfer-Encoding: chunked\r\n\r\nffffffffffffffff\r\n{}",
                 POST + b"Content-Length: 200000\r\n\r\n" + b"[" * 200_000,
                 *(POST + b"Content-Length: 30\r\n\r\n" + noise(60) for _ in range(20))]:
        with dial(server) as connection, suppress(ConnectionError):
            connection.sendall(data)
            with suppress(OSError):  # The server may have hung up already.
                connection.shutdown(socket.SHUT_WR)
            while connection.recv(65536):
                pass
    assert server.connect().write(b"a") == stream.events(1)[0].kv.mod_revision


def test_silent_connections_hold_up_neither_others_nor_a_stop(server):
    with dial(server), dial(server) as second, dial(server) as third:
        second.sendall(PREFACE[:2])
        third.sendall(POST)
        assert server.connect().write(b"a")
        server.stop()


def test_every_method_refuses_what_is_no_message(db):
    before = db.revision()
    for method in METHODS:
        for data in [b"\xff", b"\x0a\x05ab", b"\x0a\xff\xff\xff\xff\x7f", b"\x00\x00"]:
            with pytest.raises(grpc.RpcError) as caught:
                send_bytes(db, method, data)
            assert caught.value.code() in (Code.INVALID_ARGUMENT, Code.INTERNAL), (method, data)
    assert db.revision() == before


def test_a_call_without_a_message_fails(db):
    for method in ("Put", "Lock", "Observe"):
        with pytest.raises(grpc.RpcError) as caught:
            next(db.channel.stream_stream(path_of(method))(iter([]), timeout=PATIENCE))
        assert caught.value.code() != Code.DEADLINE_EXCEEDED


def test_bottomless_nesting_is_refused(db):
    def field(tag, data):  # With a length of three bytes, whatever it is.
        size = len(data)
        return bytes([tag, size & 127 | 128, size >> 7 & 127 | 128, size >> 14]) + data

    data = b""
    for _ in range(20_000):
        data = field(0x12, field(0x22, data))  # success, request_txn
    with pytest.raises(grpc.RpcError) as caught:
        send_bytes(db, "Txn", data)
    assert caught.value.code() in (Code.INVALID_ARGUMENT, Code.INTERNAL)


def test_a_huge_message_is_refused(db):
    with refused(Code.RESOURCE_EXHAUSTED):
        db.write(b"a", bytes(32 * MIB))
    assert db.contents() == {}


def test_unknown_fields_are_ignored(db):
    send_bytes(db, "Put", pb.PutRequest(key=b"a", value=b"1").SerializeToString() + b"\xf8\x7f\x01")
    assert db.contents() == {b"a": b"1"}
    stream = db.watches()
    stream.send()  # As a request of some later kind would look.
    assert stream.create(key=b"a").created


def test_extreme_numbers_and_flipped_bits(seed, db):
    rng = random.Random(seed)
    leader = db.Campaign(name=b"chief", lease=db.LeaseGrant(ID=1, TTL=3600).ID).leader
    operations = [get(b"a", range_end=b"z"), put(b"a", b"1"), delete(b"b", range_end=b"c")]
    samples = [
        ("Range", operations[0].request_range), ("Put", operations[1].request_put),
        ("Txn", pb.TxnRequest(compare=[unchanged(b"a", 1)], success=operations,
                              failure=[nested(success=operations)])),
        ("Compact", pb.CompactionRequest()), ("LeaseGrant", pb.LeaseGrantRequest(TTL=9)),
        ("LeaseRevoke", pb.LeaseRevokeRequest()), ("LeaseKeepAlive", pb.LeaseKeepAliveRequest()),
        ("LeaseTimeToLive", pb.LeaseTimeToLiveRequest()), ("Alarm", pb.AlarmRequest()),
        ("Watch", pb.WatchRequest(create_request={"key": b"a", "filters": [7]})),
        ("Proclaim", pb.ProclaimRequest(leader=leader)), ("MoveLeader", pb.MoveLeaderRequest()),
        ("Resign", pb.ResignRequest(leader=leader))]
    for _ in range(1000 * SCALE):
        method, sample = rng.choice(samples)
        request = type(sample).FromString(sample.SerializeToString())
        for message in list(messages_in(request)):
            for field in message.DESCRIPTOR.fields:
                if rng.random() < 0.2:  # Fields of other types refuse the number.
                    with suppress(AttributeError, TypeError, ValueError):
                        setattr(message, field.name, rng.choice(EXTREMES))
        data = bytearray(request.SerializeToString())
        if data and method != "Watch" and rng.random() < 0.3:  # A watch might then stay silent.
            data[rng.randrange(len(data))] ^= 1 << rng.randrange(8)
        try:
            send_bytes(db, method, bytes(data))
        except grpc.RpcError as error:
            assert error.code() not in (Code.UNAVAILABLE, Code.DEADLINE_EXCEEDED), (method, data)
    assert db.write(b"last") == db.read(b"last").mod_revision
