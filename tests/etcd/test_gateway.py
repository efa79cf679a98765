"""The JSON gateway, /version and /health."""

import http.client
import json
import re
import socket
import ssl
import subprocess
import time
from base64 import b64encode
from contextlib import ExitStack, closing

import pytest

from api import COMPACTED, DENIED, NO_LEASE, PATIENCE
from support import MIB, SERVER, eventually
from users import await_contenders


def b64(data):
    return b64encode(data).decode()


A, B = b64(b"a"), b64(b"b")


class Gateway:
    """One HTTP connection."""

    def __init__(self, endpoint, tls=None, **headers):
        self.connection = (http.client.HTTPSConnection(endpoint, timeout=PATIENCE, context=tls)
                           if tls else http.client.HTTPConnection(endpoint, timeout=PATIENCE))
        self._headers = headers

    def close(self):
        self.connection.close()

    def send(self, path, body):
        body = json.dumps(body) if isinstance(body, dict) else body
        self.connection.request("POST", f"/v3/{path}", body, self._headers)

    def attempt(self, path, body):
        """Returns the status and the answer."""
        self.send(path, body)
        response = self.connection.getresponse()
        assert response.getheader("Content-Type") == "application/json"
        return response.status, json.load(response)

    def post(self, path, **body):
        status, answer = self.attempt(path, body)
        assert status == 200, answer
        return answer

    def follow(self, path, **body):
        """Yields a stream's results, each of which is a line."""
        self.send(path, body)
        response = self.connection.getresponse()
        assert (response.status, response.chunked) == (200, True)
        return (json.loads(line)["result"] for line in response)

    def get(self, path):
        self.connection.request("GET", path)
        response = self.connection.getresponse()
        return response.status, response.read()


@pytest.fixture
def dial():
    with ExitStack() as cleanup:
        yield lambda server, *tls, **headers: cleanup.enter_context(
            closing(Gateway(server.endpoint, *tls, **headers)))


@pytest.fixture
def web(server, dial):
    return dial(server)


def revision_of(answer):
    return answer["header"]["revision"]


def test_version_and_health(web, db):
    status, body = web.get("/version")
    assert (status, json.loads(body)) == (
        200, {"etcdserver": db.Status().version, "etcdcluster": "3.5.0"})
    status, body = web.get("/health")
    assert (status, json.loads(body)["health"]) == (200, "true")


def test_bytes_are_base64_and_long_numbers_are_strings(web, db):
    key, lease = b"\xfb\xff\0", str(2**63 - 1)
    assert web.post("lease/grant", ID=lease, TTL=3600)["ID"] == lease
    revision = revision_of(web.post("kv/put", key=b64(key), value=A, lease=lease))
    answer, header = web.post("kv/range", key=b64(key)), db.Status().header
    assert answer == {
        "header": {"cluster_id": str(header.cluster_id), "member_id": str(header.member_id),
                   "revision": str(header.revision), "raft_term": str(header.raft_term)},
        "kvs": [{"key": b64(key), "value": A, "create_revision": revision,
                 "mod_revision": revision, "version": "1", "lease": lease}],
        "count": "1"}
    assert list(web.post("kv/range", key=B)) == ["header"]  # Zeros are left out.


def test_requests_may_be_spelled_in_several_ways(web, db):
    db.write(b"a")
    db.write(b"b")
    for options in [{"range_end": b64(b"c"), "sort_order": "DESCEND", "limit": "1"},
                    {"rangeEnd": b64(b"c"), "sortOrder": 2, "limit": 1, "unknown": [1]}]:
        answer = web.post("kv/range", key=A, **options)
        assert ([kv["key"] for kv in answer["kvs"]], answer["more"]) == ([B], True)
    assert web.attempt("kv/range", iter([b'{"key":', b'"YQ=="}']))[1]["count"] == "1"  # Chunked.
    assert web.attempt("maintenance/status", "")[0] == 200


def test_a_transaction_and_a_delete(web):
    claim = {"compare": [{"key": A, "target": "CREATE", "create_revision": 0}],
             "success": [{"request_put": {"key": A, "value": B}}],
             "failure": [{"request_range": {"key": A}}]}
    assert web.post("kv/txn", **claim)["succeeded"] is True
    lost = web.post("kv/txn", **claim)
    (kv,) = lost["responses"][0]["response_range"]["kvs"]
    assert "succeeded" not in lost and kv["value"] == B
    deleted = web.post("kv/deleterange", key=A, prev_kv=True)
    assert (deleted["deleted"], deleted["prev_kvs"]) == ("1", [kv])


def test_large_bodies_pass_both_ways(web):
    value = b64(bytes(MIB))
    for key in b"abcde":
        web.post("kv/put", key=b64(bytes([key])), value=value)
    kvs = web.post("kv/range", key=A, range_end=b64(b"z"))["kvs"]
    assert [kv["value"] == value for kv in kvs] == [True] * 5


@pytest.mark.parametrize("place", ["lease", "kv/lease"])
def test_a_lease(web, place):
    lease = web.post("lease/grant", TTL=3600)["ID"]
    web.post("kv/put", key=A, lease=lease)
    (renewal,) = web.follow("lease/keepalive", ID=lease)
    assert (renewal["ID"], renewal["TTL"]) == (lease, "3600")
    shown = web.post(f"{place}/timetolive", ID=lease, keys=True)
    assert (shown["grantedTTL"], shown["keys"]) == ("3600", [A])
    assert web.post(f"{place}/leases")["leases"] == [{"ID": lease}]
    web.post(f"{place}/revoke", ID=lease)
    assert "TTL" not in web.post("lease/keepalive", ID=lease)["result"]


def test_a_watch_sends_a_chunk_for_each_response(web, db):
    first = str(db.write(b"a", b"b"))
    results = web.follow("watch", create_request={"key": A, "start_revision": first})
    assert next(results)["created"] is True
    assert next(results)["events"] == [{"kv": {
        "key": A, "value": B, "create_revision": first, "mod_revision": first, "version": "1"}}]
    second = str(db.DeleteRange(key=b"a").header.revision)
    assert next(results)["events"] == [{"type": "DELETE", "kv": {"key": A, "mod_revision": second}}]


def test_a_watch_reports_a_compaction(web, db):
    first, second = db.write(b"a"), db.write(b"a")
    web.post("kv/compaction", revision=second)
    results = web.follow("watch", create_request={"key": A, "start_revision": first})
    assert next(results)["created"] is True
    end = next(results)
    assert (end["canceled"], end["compact_revision"]) == (True, str(second))


def test_a_lock_and_a_waiter_that_hangs_up(server, web, db, dial):
    key = web.post("lock/lock", name=A, lease=db.grant())["key"]
    waiter, quitter = dial(server), dial(server)
    for gateway in (waiter, quitter):
        gateway.send("lock/lock", {"name": A, "lease": db.grant()})
    await_contenders(db, b"a", 3)
    quitter.close()
    await_contenders(db, b"a", 2)
    web.post("lock/unlock", key=key)
    assert json.load(waiter.connection.getresponse())["key"] == b64(*db.contents())


def test_a_busy_gateway_notices_a_waiter_that_hangs_up(server, web, db, dial, threads):
    db.Lock(name=b"a", lease=db.grant())
    web.send("lock/lock", {"name": A, "lease": db.grant()})
    await_contenders(db, b"a", 2)

    def ask(busy):
        while True:
            busy.sock.sendall(b"GET /version HTTP/1.1\r\nHost: baton\r\n\r\n" * 10_000)

    def listen(busy):
        while busy.sock.recv(MIB):
            pass

    load = []
    for busy in [dial(server).connection for _ in range(6)]:
        busy.connect()
        load += [threads.submit(ask, busy), threads.submit(listen, busy)]
    time.sleep(0.3)
    web.close()
    await_contenders(db, b"a", 1)
    assert not any(part.done() for part in load)


def test_an_election(server, web, db, dial):
    leader = web.post("election/campaign", name=A, value=A, lease=db.grant())["leader"]
    observer = dial(server).follow("election/observe", name=A)
    assert next(observer)["kv"]["value"] == A
    web.post("election/proclaim", leader=leader, value=B)
    assert next(observer)["kv"] == web.post("election/leader", name=A)["kv"]
    web.post("election/resign", leader=leader)
    assert db.contents() == {}


def test_members_and_maintenance(server, web):
    (member,) = web.post("cluster/member/list")["members"]
    assert member["clientURLs"] == [f"http://{server.endpoint}"]
    assert web.post("maintenance/status")["leader"] == member["ID"]
    assert "alarms" not in web.post("maintenance/alarm")
    web.post("maintenance/defragment")
    web.post("maintenance/transfer-leadership", targetID=member["ID"])


@pytest.mark.baton_only  # Debian's build of etcd leaves out "error", which Patroni reads.
def test_an_error_has_its_status_code_and_text(web, db):
    db.Compact(revision=db.write(b"a"))
    for path, body, status, code, text in [
            ("kv/put", {}, 400, 3, "etcdserver: key is not provided"),
            ("kv/put", {"key": A, "lease": 404}, 404, 5, NO_LEASE[1]),
            ("kv/range", {"key": A, "revision": 1}, 400, 11, COMPACTED[1])]:
        assert web.attempt(path, body) == (status, {"error": text, "message": text, "code": code})
    _, answer = web.attempt("auth/authenticate", {"name": "root", "password": "secret"})
    assert (answer["code"], answer["error"]) == (9, "etcdserver: authentication is not enabled")


def test_a_bad_body_is_refused_and_the_connection_goes_on(web, db):
    for body in ["{", "[]", "nonsense", b'{"key": "\xff"}', {"key": "*"}, {"key": 5},
                 {"key": A, "lease": "x"}, {"key": A, "lease": 2**64}, {"key": A, "prev_kv": 2}]:
        status, answer = web.attempt("kv/put", body)
        assert (status, answer["code"]) == (400, 3), body
    assert db.contents() == {}


@pytest.mark.baton_only
@pytest.mark.parametrize("rest", [b"0\r\nX: %b\r\n\r\n", b"1;%b"], ids=["trailer", "extension"])
def test_the_lines_around_chunks_are_limited(server, web, dial, rest):
    web.connection.putrequest("POST", "/v3/kv/put")
    web.connection.putheader("Transfer-Encoding", "chunked")
    web.connection.endheaders(rest % (b"a" * 70_000))
    assert web.connection.getresponse().status == 400
    dial(server).post("kv/put", key=A)


@pytest.mark.baton_only
def test_a_refusal_has_its_body_after_a_head_request(web):
    web.connection.request("HEAD", "/health")
    assert web.connection.getresponse().read() == b""
    web.connection.request("POST", "/v3/kv/put", headers={"Content-Length": "many"})
    refusal = web.connection.getresponse()
    assert refusal.status == 400 and json.loads(refusal.read())["message"]


@pytest.mark.baton_only
def test_the_fields_of_a_request_are_limited_together(web):
    # Each of the server's reads, of 512 bytes, ends just after the start of a field.
    pieces = [b"GET /version HTTP/1.1\r\nX: "] + [b": "] * 100
    web.connection.connect()
    web.connection.sock.sendall(
        b"".join(piece.ljust(509, b"a") + b"\r\nX" for piece in pieces) + b": a\r\n\r\n")
    assert web.connection.sock.recv(12) == b"HTTP/1.1 400"


def test_other_paths_and_methods_are_refused(web):
    assert web.get("/nothing")[0] == 404
    assert web.get("/v3/kv/range")[0] in (405, 501)


@pytest.mark.baton_only
def test_the_rest_is_unimplemented(web):
    status, answer = web.attempt("auth/user/add", {"name": "ada"})
    assert (status, answer["code"]) == (501, 12)


@pytest.mark.baton_only
def test_a_watch_ends_when_its_client_hangs_up_or_the_server_stops(server, dial):
    def watchers():
        output = subprocess.check_output(
            [SERVER.with_name("baton"), "--address", server.address, "status"], text=True)
        return int(re.search(r"\bwatchers\W+(\d+)", output)[1])

    gateways = [dial(server), dial(server)]
    streams = [gateway.follow("watch", create_request={"key": A}) for gateway in gateways]
    assert all(next(stream)["created"] for stream in streams) and watchers() == 2
    gateways[0].connection.sock.shutdown(socket.SHUT_RDWR)
    eventually(lambda: watchers() == 1)
    server.stop()


@pytest.mark.baton_only
def test_tls_certificates_and_tokens(secure, credentials, dial):
    tls = ssl.create_default_context(cafile=credentials.ca)
    status, answer = dial(secure).attempt("kv/put", {"key": A})
    assert (status, answer["error"]) == (400, "this port needs TLS; use https://")
    with pytest.raises((OSError, http.client.HTTPException)):
        dial(secure, tls).post("kv/put", key=A)
    tls.load_cert_chain(credentials.cert, credentials.key)
    guest = dial(secure, tls)
    assert guest.get("/version")[0] == guest.get("/health")[0] == 200
    status, answer = guest.attempt("kv/range", {"key": A})
    assert (status, answer["error"]) == (400, "etcdserver: user name is empty")
    status, answer = dial(secure, tls, Authorization="wrong").attempt("kv/range", {"key": A})
    assert (status, answer["error"]) == (401, "etcdserver: invalid auth token")

    token = guest.post("auth/authenticate", name="shop", password=credentials.shop)["token"]
    shop, key = dial(secure, tls, Authorization=token), b64(b"shop/1")
    results = dial(secure, tls, Authorization=token).follow("watch", create_request={"key": key})
    assert next(results)["created"]
    revision = revision_of(shop.post("kv/put", key=key))
    assert next(results)["events"][0]["kv"]["mod_revision"] == revision
    status, answer = shop.attempt("kv/put", {"key": A})
    assert (status, answer["code"], answer["error"]) == (403, 7, DENIED[1])


@pytest.mark.parametrize("target", ["value", "VALEU"])
def test_a_misspelt_name_is_not_taken_for_the_default(web, db, target):
    txn = {"compare": [{"key": A, "target": target, "value": B}],
           "success": [{"request_put": {"key": A}}]}
    for body in (txn, {"success": [{"requestTxn": txn}]}):
        status, answer = web.attempt("kv/txn", body)
        assert status == 400 and target in answer["error"]
    assert db.contents() == {}


@pytest.mark.baton_only
@pytest.mark.flags("--max-calls", "64")
def test_each_client_has_a_quota_of_its_own(server, dial):
    for gateway in [dial(server) for _ in range(24)]:  # Each counts twice.
        assert next(gateway.follow("watch", create_request={"key": A}))["created"]
    dial(server).post("kv/put", key=A)


@pytest.mark.baton_only
@pytest.mark.flags("--max-memory", "256MiB")
def test_responses_that_nobody_reads_are_limited(server, db, dial):
    for n in range(8):
        db.write(b"a%d" % n, bytes(MIB))
    statuses = []
    for gateway in [dial(server) for _ in range(10)]:
        gateway.send("kv/range", {"key": A, "range_end": B})
        statuses.append(gateway.connection.getresponse())
    assert statuses[0].status == 200 and statuses[-1].status == 429
    dial(server).post("kv/put", key=B)
    assert len(json.load(statuses[0])["kvs"]) == 8


def test_a_follower_forwards_and_is_unhealthy_without_a_leader(cluster, dial):
    leader, follower, other = cluster.roles()
    web = dial(follower)
    assert revision_of(web.post("kv/put", key=A)) == str(leader.connect().read(b"a").mod_revision)
    eventually(lambda: web.get("/health")[0] == 200)
    other.kill()
    leader.kill()
    eventually(lambda: time.sleep(0.05) or web.get("/health")[0] == 503)
    assert json.loads(web.get("/health")[1])["health"] == "false"
    status, answer = web.attempt("kv/put", {"key": A})
    assert (status, answer["code"]) == (503, 14)
