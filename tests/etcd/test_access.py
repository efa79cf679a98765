"""TLS, client certificates, tokens and rights, as on the main port."""

import pytest

from api import (DENIED, EVERYTHING, METHODS, PATIENCE, Code, delete, get, nested, path_of, pb,
                 prefix, put, refused, unchanged)
from servers import Cluster
from users import await_contenders

pytestmark = pytest.mark.baton_only

BAD_TOKEN = (Code.UNAUTHENTICATED, "etcdserver: invalid auth token")
NO_TOKEN = (Code.INVALID_ARGUMENT, "etcdserver: user name is empty")  # Clients then log in.


@pytest.fixture
def root(secure, credentials):
    return secure.connect(credentials.tls, token=credentials.root)


@pytest.fixture
def shop(secure, credentials):
    return secure.connect(credentials.tls, token=credentials.shop)


def test_only_a_trusted_certificate_connects(secure, credentials, root):
    stranger = credentials.showing(*credentials.issue("stranger", trusted=False))
    for tls in (None, credentials.showing(), stranger):
        with refused(Code.UNAVAILABLE):
            secure.connect(tls, token=credentials.root).write(b"a")
    assert root.contents() == {}
    assert root.MemberList().members[0].clientURLs == [f"https://{secure.endpoint}"]


def test_a_name_and_its_token_authenticate(secure, credentials):
    guest = secure.connect(credentials.tls)
    assert guest.Authenticate(name="shop", password=credentials.shop).token == credentials.shop
    for name, password in [("root", credentials.shop), ("shop", "wrong"), ("shop", ""),
                           ("", credentials.shop), ("nobody", credentials.shop)]:
        with refused(Code.INVALID_ARGUMENT,
                     "etcdserver: authentication failed, invalid user ID or password"):
            guest.Authenticate(name=name, password=password)
    # A client whose token has been replaced still sends the old one along.
    stale = secure.connect(credentials.tls, token="old")
    assert stale.Authenticate(name="shop", password=credentials.shop).token == credentials.shop


def test_every_other_call_needs_a_token(secure, credentials):
    guest, impostor = secure.connect(credentials.tls), secure.connect(credentials.tls, token="x")
    for method in METHODS.keys() - {"Authenticate"}:
        for client, refusal in [(impostor, BAD_TOKEN), (guest, NO_TOKEN)]:
            with refused(*refusal):
                next(client.channel.stream_stream(path_of(method))(
                    iter([b""]), metadata=client.metadata, timeout=PATIENCE))


def test_rights_cover_every_key_that_a_request_names(root, shop):
    revision = root.Txn(success=[put(b"prices/1"), put(b"secret")]).header.revision
    shop.Txn(compare=[unchanged(b"prices/1", revision)],
             success=[put(b"shop/1"), get(b"prices/1"), get(**prefix(b"prices/"), revision=1)])
    assert shop.Txn(success=[get(**prefix(b"prices/"))]).responses[0].response_range.count == 1
    with refused(*DENIED):  # It would lock that range.
        shop.Txn(success=[put(b"shop/2"), get(**prefix(b"prices/"))])
    assert shop.DeleteRange(**prefix(b"shop/")).deleted == 1

    operations = [put(b"prices/1"), delete(b"prices/1"), delete(b"shop/2", range_end=b"shop1"),
                  delete(b"shop/2", range_end=b"\0"), get(b"secret"), get(**EVERYTHING),
                  get(b"secret", revision=revision), get(b"secret", serializable=True),
                  get(b"prices/", range_end=b"shop0", count_only=True),
                  nested(compare=[unchanged(b"secret", 0)]),
                  nested(compare=[pb.Compare(key=b"shop/", range_end=b"\0")])]
    for operation in operations:
        request = getattr(operation, operation.WhichOneof("request"))
        with refused(*DENIED):
            shop.call(request.DESCRIPTOR.name.removesuffix("Request"), request)
        for first in (put(b"shop/1"), get(b"shop/1")):
            with refused(*DENIED):  # In a branch that would not run.
                shop.Txn(success=[first, nested(failure=[operation])])
    assert list(root.contents()) == [b"prices/1", b"secret"]


def test_a_refused_watch_leaves_its_stream_open(root, shop):
    stream = shop.watch(**prefix(b"prices/"))
    for span in [{"key": b"secret"}, EVERYTHING, {"key": b"shop/", "range_end": b"\0"}]:
        answer = stream.create(**span)
        assert (answer.created, answer.canceled, answer.watch_id) == (True, True, -1)
        assert DENIED[1] in answer.cancel_reason
    root.Txn(success=[put(b"secret"), put(b"prices/1")])
    assert [event.kv.key for event in stream.events(1)] == [b"prices/1"]


def test_a_lease_takes_the_right_to_write_its_keys(secure, credentials, root, shop):
    own, foreign = shop.grant(), root.grant()
    shop.write(b"shop/1", lease=own)
    root.write(b"secret", lease=foreign)
    for call in [lambda: shop.LeaseRevoke(ID=foreign), lambda: shop.renew(foreign),
                 lambda: shop.LeaseTimeToLive(ID=foreign, keys=True),
                 lambda: shop.write(b"shop/2", lease=foreign),
                 lambda: shop.Lock(name=b"shop/job", lease=foreign),
                 secure.connect(credentials.tls, token=credentials.reader).grant]:
        with refused(*DENIED):
            call()
    assert [lease.ID for lease in shop.LeaseLeases().leases] == [own]
    shop.LeaseRevoke(ID=own)
    assert list(root.contents()) == [b"secret"]


def test_locks_and_elections_take_the_rights_to_their_keys(root, shop):
    leader = root.Campaign(name=b"prices/chief", lease=root.grant(), value=b"root").leader
    lease = shop.grant()
    for call in [lambda: shop.Lock(name=b"prices/chief", lease=lease),
                 lambda: shop.Campaign(name=b"prices/chief", lease=lease),
                 lambda: shop.Unlock(key=leader.key), lambda: shop.Resign(leader=leader),
                 lambda: shop.Proclaim(leader=leader, value=b"shop"),
                 lambda: shop.Leader(name=b"secret"), lambda: shop.observe(b"secret").receive()]:
        with refused(*DENIED):
            call()
    assert shop.Leader(name=b"prices/chief").kv.value == b"root"
    assert shop.observe(b"prices/chief").receive().kv.value == b"root"
    shop.Unlock(key=shop.Lock(name=b"shop/job", lease=lease).key)


def test_maintenance_takes_the_admin_right(root, shop):
    revision, leader = shop.write(b"shop/1"), shop.Status().leader
    assert shop.MemberList().members and not shop.Alarm().alarms
    for method, request in [("Compact", pb.CompactionRequest(revision=revision)),
                            ("Defragment", pb.DefragmentRequest()),
                            ("MoveLeader", pb.MoveLeaderRequest(targetID=leader))]:
        with refused(*DENIED):
            shop.call(method, request)
        root.call(method, request)


def test_revoking_a_token_ends_its_calls(secure, credentials, root, shop):
    root.Campaign(name=b"shop/job", lease=root.grant())
    waiter = shop.begin("Lock", name=b"shop/job", lease=shop.grant())
    await_contenders(root, b"shop/job", 2)
    stream, spared = shop.watch(key=b"shop/1"), root.watch(key=b"shop/1")
    observer = shop.observe(b"shop/job")
    observer.receive()
    lines = credentials.tokens.read_text().splitlines(keepends=True)
    credentials.tokens.write_text("".join(line for line in lines if '"shop"' not in line))
    secure.reload()
    for call in (stream.receive, observer.receive, waiter.result, lambda: shop.read(b"shop/1")):
        with refused(*BAD_TOKEN):
            call()
    assert root.write(b"shop/1") == spared.events(1)[0].kv.mod_revision


def test_a_follower_forwards_with_the_callers_rights(credentials, tmp_path):
    (tmp_path / "secret").write_text("0123456789abcdef\n")
    with Cluster(tmp_path, *credentials.flags, "--tls-peer-ca", credentials.ca,
                 "--cluster-secret", tmp_path / "secret") as cluster:
        follower = cluster.roles(credentials.tls, token=credentials.root)[1]
        root, shop = (follower.connect(credentials.tls, token=token)
                      for token in (credentials.root, credentials.shop))
        foreign, own = root.grant(), shop.grant()
        revision = shop.write(b"shop/1", lease=own)
        for call in [lambda: shop.write(b"secret"), lambda: shop.read(b"secret"),
                     lambda: shop.LeaseRevoke(ID=foreign), lambda: shop.renew(foreign),
                     lambda: shop.Compact(revision=revision)]:
            with refused(*DENIED):
                call()
        assert shop.renew(own).TTL == 3600 and list(root.contents()) == [b"shop/1"]
        root.Compact(revision=revision)
