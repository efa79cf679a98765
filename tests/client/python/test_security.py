"""TLS, tokens, and what a server that refuses a client leaves in doubt."""

import asyncio
import dataclasses
import io
import subprocess
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

import baton
import baton.aio
from baton._internal import credentials
from baton.v1 import baton_pb2 as pb
from baton.v1 import status_details_pb2
from cluster_support import PATIENT, Load, increment, roles
from support import MIB, SERVER, Cluster, Server, contents


def issue(directory, name, authority=None):
    """Makes a certificate and its key. Without an authority, it is one."""
    cert, key = directory / f"{name}.crt", directory / f"{name}.key"
    command = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
               "-nodes", "-subj", f"/CN={name}", "-out", cert, "-keyout", key]
    if authority:
        command += ["-CA", authority[0], "-CAkey", authority[1],
                    "-addext", "basicConstraints=CA:FALSE",
                    "-addext", "subjectAltName=DNS:localhost,IP:127.0.0.1"]
    subprocess.run(command, check=True, capture_output=True)
    return cert, key


class Access:
    """The files of a server with mutual TLS and tokens, and of its client."""

    def __init__(self, directory):
        self.directory = directory
        self.tokens = directory / "tokens"
        self.renew_certificates()
        self.token = self.grant("root")
        self.security = baton.Security(
            ca_file=self.authority[0], cert_file=self.user[0], key_file=self.user[1],
            token_file=self.write("token", self.token + "\n"))
        self.flags = ["--tls-cert", self.server[0], "--tls-key", self.server[1],
                      "--tls-client-ca", self.authority[0], "--tokens", self.tokens]

    def renew_certificates(self):
        self.authority = issue(self.directory, "authority")
        self.server = issue(self.directory, "server", self.authority)
        self.user = issue(self.directory, "user", self.authority)

    def grant(self, name, rights=("--write", "", "--admin", "")):
        command = [SERVER, "token", name, "--tokens", self.tokens, *rights]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()

    def write(self, name, text):
        (self.directory / name).write_text(text)
        return self.directory / name

    def but(self, **changes):
        return dataclasses.replace(self.security, **changes)


@pytest.fixture
def access(tmp_path):
    return Access(tmp_path)


@pytest.fixture
def server(tmp_path, access):
    with Server(tmp_path / "server", *access.flags) as server:
        yield server


@pytest.fixture
def db(server, access):
    with baton.Client(server.address, security=access.security) as client:
        yield client


def every_kind_of_call(db):
    return (lambda: db.put("k", "v"), lambda: db.run(lambda txn: txn.put("k", "v")),
            db.admin.status, db.watch, lambda: db.admin.backup(io.BytesIO()))


def assert_all_fail(address, security, kind, text, secret):
    with baton.Client(address, security=security) as db:
        for call in every_kind_of_call(db):
            with pytest.raises(kind, match=text) as caught:
                call()
            assert secret not in str(caught.value)


def test_every_kind_of_call_carries_the_credentials(server, access):
    saved = access.write("saved", f"\ufeff {access.token}\r\n\r\n")
    for security in (access.security, access.but(server_name="localhost"),
                     access.but(token="the-file-wins"), access.but(token_file=str(saved)),
                     access.but(token_file=None, token=access.token)):
        assert access.token not in repr(security)
        with baton.Client(server.address, security=security) as db:
            for call in every_kind_of_call(db):
                call()
            for key in "abc":
                db.put(key, bytes(MIB))
            assert [entry.key for entry in db.scan()] == [b"a", b"b", b"c", b"k"]


def test_asyncio_has_the_same(server, access):
    async def main():
        async with baton.aio.Client(server.address, security=access.security) as db:
            async with db.transaction() as txn:
                await txn.start()
                assert (await db.admin.transactions()).oldest[0].principal == "root"
        async with baton.aio.Client(server.address, security=access.but(token_file=None)) as db:
            with pytest.raises(baton.Unauthenticated):
                await db.put("k", "v")

    asyncio.run(main())


def test_a_mismatch_is_explained_and_leaves_no_doubt(server, access, db, tmp_path):
    stranger = issue(tmp_path, "stranger")
    for security, kind, text in (
        (access.but(token_file=None), baton.Unauthenticated, "token"),
        (access.but(token_file=None, token="wrong"), baton.Unauthenticated, "token"),
        (None, baton.Unavailable, "one that needs TLS"),
        (access.but(ca_file=stranger[0]), baton.Unavailable, "does not trust"),
        (access.but(server_name="other.test"), baton.Unavailable, "another name"),
        (access.but(cert_file=None, key_file=None), baton.Unavailable, "needs a client cert"),
        (access.but(cert_file=stranger[0], key_file=stranger[1]), baton.Unavailable,
         "does not trust the client cert"),
    ):
        assert_all_fail(server.address, security, kind, text, access.token)
    assert db.count() == 0


def test_a_timeout_waits_out_only_a_mismatch_that_could_be_a_restart(server, access, tmp_path):
    stranger = issue(tmp_path, "stranger")
    both = [server.address, server.address.replace("127.0.0.1", "localhost")]
    with Server(tmp_path / "plain") as plain:
        for address, security, kind, text in (
            (server.address, access.but(token_file=None), baton.Unauthenticated, "token"),
            (server.address, access.but(ca_file=stranger[0]), baton.Unavailable, "does not trust"),
            (server.address, access.but(server_name="other.test"), baton.Unavailable, "another"),
            (both, access.but(server_name="other.test"), baton.Unavailable, "another"),
            (plain.address, access.security, baton.Unavailable, "does not use TLS"),
        ):
            with baton.Client(address, security=security, timeout=600) as db:
                for call in (*every_kind_of_call(db), lambda: db.lock("lock")):
                    with pytest.raises(kind, match=text):
                        call()
    with baton.Client(server.address) as db:
        with pytest.raises(baton.DeadlineExceeded, match="one that needs TLS"):
            db.ping(timeout=1)


def test_what_is_wrong_with_a_file_is_named(server, access, tmp_path):
    cert = access.user[0].read_text()
    for changes, text in (
        ({"ca_file": tmp_path / "missing"}, "the CA file .*missing.*No such file"),
        ({"ca_file": ""}, "No such file"),
        ({"ca_file": "a\0b"}, "null byte"),
        ({"ca_file": access.write("empty", "")}, "certificates in PEM"),
        ({"ca_file": access.security.token_file}, "certificates in PEM"),
        ({"cert_file": access.write("cut", cert + cert[:200])}, "whole certificates"),
        ({"cert_file": None}, "without its certificate"),
        ({"key_file": None}, "without its key"),
        ({"key_file": access.user[0]}, "does not hold a private key"),
        ({"key_file": access.server[1]}, "not the key of the client certificate"),
        ({"server_name": "two\nlines"}, "not a host's name"),
        ({"token_file": tmp_path}, "the token file .*Is a directory"),
        ({"token_file": "/dev/zero"}, "larger than 4KiB"),
        ({"token_file": access.write("blank", " \r\n")}, "blank"),
        ({"token_file": access.write("two", access.token + "\nmore")}, "one word"),
        ({"token_file": None, "token": access.token + "\udc80"}, "one word"),
    ):
        assert_all_fail(server.address, access.but(**changes), baton.InvalidArgument, text,
                        access.token)
    for wrong in ({"token": b"bytes"}, {"ca_file": 3}):
        with pytest.raises(TypeError):
            baton.Security(**wrong)
    with pytest.raises(TypeError):
        baton.Client(security={"tls": True})


def test_a_token_travels_in_the_clear_only_to_loopback():
    """Nothing is dialled here."""
    for address in ("127.0.0.1:1", "127.9.9.9:1", "localhost:1", "[::1]:1", "dns:///localhost:1",
                    "ipv4:127.0.0.1:1", "unix:socket"):
        assert credentials.load(baton.Security(token="t"), address).token == "t"
    for address in ("192.0.2.1:1", "db.test:1", "127.0.0.1.test:1", "localhost.test:1",
                    "[2001:db8::1]:1", "ipv4:127.0.0.1:1,192.0.2.1", "dns://192.0.2.1/localhost:1",
                    "ipv6:[::1%1]:1,[2001:db8::1]:1"):
        with pytest.raises(baton.InvalidArgument, match="in the clear"):
            credentials.load(baton.Security(token="t"), address)
        assert credentials.load(baton.Security(tls=True, token="t"), address).token == "t"


def test_a_withdrawn_token_ends_a_watch_and_the_next_connection_reads_anew(server, access, db):
    watch = db.watch()
    access.tokens.unlink()
    token = access.grant("root", ["--write", "a/"])
    server.reload()
    for _ in range(2):
        with pytest.raises(baton.Unauthenticated):
            watch.next()
    access.write("token", token)
    db.put("a/1", "v")
    with pytest.raises(baton.PermissionDenied):
        db.watch(prefix="b/")


def test_a_withdrawn_token_loses_its_lock(server, access, db):
    with db.lock("lock", ttl=6) as lock:
        lock.run(lambda txn: txn.put("k", "v"))
        assert [event.writer for event in db.history("k")] == ["root"]
        access.tokens.unlink()
        access.grant("another", ["--write", ""])
        server.reload()
        assert lock.lease.wait_ended(timeout=600)


def test_replaced_certificates_are_used_by_a_watch_and_by_an_idle_client(server, access, db):
    watch = db.watch()
    with baton.Client(server.address, security=access.security) as idle:
        idle.admin.status()
        server.kill()
        access.renew_certificates()
        server.start()
        idle.put("k", "v")
    assert watch.next().events[0].key == b"k"


@pytest.fixture
def cluster(tmp_path, access):
    secret = access.write("secret", "0123456789abcdef\n")
    access.write("teller", access.grant("teller", ["--write", "bank/"]))
    with Cluster(tmp_path, *access.flags, *PATIENT, "--tls-peer-ca", access.authority[0],
                 "--cluster-secret", secret) as cluster:
        yield cluster


def test_a_token_that_may_not_list_the_members_follows_their_leader(cluster, access, threads):
    teller = access.but(token_file=access.directory / "teller")

    def add_in_shell(_):
        subprocess.run(
            [SERVER.with_name("baton"), "--address", ",".join(cluster.addresses),
             "--tls-ca", teller.ca_file, "--client-cert", teller.cert_file,
             "--client-key", teller.key_file, "--token-file", teller.token_file,
             "add", "bank/shell", "1"], check=True, stdout=subprocess.DEVNULL)

    leader, _, _ = roles(cluster, access.security)
    with baton.Client(cluster.addresses, security=teller) as db:
        with Load(threads, shell=add_in_shell,
                  run=lambda _: db.run(lambda txn: increment(txn, "bank/run"))) as load:
            load.await_progress()
            leader.stop()
            load.await_progress()
        assert contents(db, prefix="bank/") == {
            f"bank/{name}": str(count) for name, count in load.counts.items()}
        with pytest.raises(baton.PermissionDenied):
            db.put("other", "v")


def test_a_forwarded_call_has_its_callers_rights_and_name(cluster, access):
    _, follower, _ = roles(cluster, access.security)
    files = access.authority[0], access.user[1], access.user[0]
    tls = grpc.ssl_channel_credentials(*(file.read_bytes() for file in files))
    teller = [("authorization", "Bearer " + (access.directory / "teller").read_text())]
    with grpc.secure_channel(follower.address, tls, [("grpc.enable_http_proxy", 0)]) as channel:
        put = channel.unary_unary("/baton.v1.Baton/Put", pb.PutRequest.SerializeToString)
        put(pb.PutRequest(key=b"bank/k"), metadata=teller)
        for key, metadata, code in ((b"other", teller, grpc.StatusCode.PERMISSION_DENIED),
                                    (b"bank/k", [], grpc.StatusCode.UNAUTHENTICATED)):
            assert put.future(pb.PutRequest(key=key), metadata=metadata).code() == code
    with baton.Client(cluster.addresses, security=access.security) as db:
        assert [event.writer for event in db.history("bank/k")] == ["teller"]
        assert db.count() == 1


WRITES = 200


def fate_of_unanswered_write(message, with_reason):
    """Against a server that reads the writes, answers all but the last, and ends the stream."""
    def exchange(batches, context):
        ids = []
        for batch in batches:
            for request in pb.RequestBatch.FromString(batch).requests:
                ids += [request.id] if request.HasField("put") else []
            if len(ids) == WRITES:
                break
            yield b""
        for id in ids[:-1]:
            yield pb.ResponseBatch(responses=[pb.Response(id=id)]).SerializeToString()
        status = status_details_pb2.StatusDetails(message="OVERLOADED: not now")
        status.details.add().Pack(pb.Error(code=pb.ERROR_CODE_OVERLOADED, message="not now"))
        if with_reason:
            context.set_trailing_metadata([("grpc-status-details-bin", status.SerializeToString())])
        context.abort(grpc.StatusCode.RESOURCE_EXHAUSTED, message)

    async def write(address):
        async with baton.aio.Client(address) as db:
            puts = (db.put("k", "v") for _ in range(WRITES))
            return await asyncio.gather(*puts, return_exceptions=True)

    handlers = {"Exchange": grpc.stream_stream_rpc_method_handler(exchange)}
    with ThreadPoolExecutor(1) as threads:
        fake = grpc.server(
            threads, [grpc.method_handlers_generic_handler("baton.v1.Baton", handlers)])
        port = fake.add_insecure_port("127.0.0.1:0")
        fake.start()
        *answered, last = asyncio.run(write(f"127.0.0.1:{port}"))
        fake.stop(None).wait()
    assert {type(outcome) for outcome in answered} == {baton.Commit}
    return type(last)


def test_an_unanswered_write_is_in_doubt_unless_the_server_gave_its_reason():
    assert fate_of_unanswered_write("OVERLOADED: not now", True) is baton.Overloaded
    assert fate_of_unanswered_write("OVERLOADED: not now", False) is baton.OutcomeUnknown
    assert fate_of_unanswered_write("Socket closed", True) is baton.OutcomeUnknown
