"""What a lone server says about itself, and the calls that it does not serve."""

import re
import subprocess

import pytest

from api import PATIENCE, Client, Code, Stream, refused
from servers import Baton
from support import SERVER, Server
from users import await_contenders


def test_status_satisfies_kubernetes_and_etcdctl(db):
    assert db.Status().dbSize > 0
    revision = db.write(b"a")
    status = db.Status()
    assert tuple(map(int, status.version.split("."))) >= (3, 5, 13)
    assert 0 < status.dbSizeInUse <= status.dbSize
    assert (status.leader, status.header.revision) == (status.header.member_id, revision)
    assert not status.errors and not status.isLearner


def test_a_lone_server_is_its_only_member(server, db):
    members = db.MemberList()
    (member,) = members.members
    assert member.name and member.clientURLs == [f"http://{server.endpoint}"]
    assert member.ID == members.header.member_id


def test_every_header_names_the_same_member_also_after_a_restart(server, db):
    lease = db.grant()
    responses = [db.Range(key=b"a"), db.Put(key=b"a"), db.DeleteRange(key=b"a"), db.Txn(),
                 db.Compact(revision=1), db.LeaseGrant(TTL=9), db.renew(lease), db.LeaseLeases(),
                 db.LeaseTimeToLive(ID=404), db.Lock(name=b"job", lease=lease), db.Unlock(key=b"a"),
                 db.Campaign(name=b"chief", lease=lease), db.Leader(name=b"chief"), db.Status(),
                 db.LeaseRevoke(ID=lease), db.watches().create(key=b"a"), db.MemberList()]
    db.channel.close()
    server.stop()
    server.start()
    headers = [response.header for response in (*responses, server.connect().Status())]
    (ids,) = {(header.cluster_id, header.member_id) for header in headers}
    assert all(ids) and all(header.raft_term for header in headers)


def test_a_sound_server_has_no_alarm(db):
    assert not db.Alarm().alarms


def test_defragmenting_keeps_the_data_and_its_past(db):
    revision = db.write(b"a", b"1")
    db.write(b"a", b"2")
    db.Defragment()
    assert (db.contents(revision=revision), db.contents()) == ({b"a": b"1"}, {b"a": b"2"})


def test_the_lead_can_move_only_to_a_member(db):
    db.MoveLeader(targetID=db.Status().leader)
    with refused(Code.FAILED_PRECONDITION, "etcdserver: bad leader transferee"):
        db.MoveLeader(targetID=404)


def test_a_lone_server_has_a_leader(server):
    db = server.connect(hasleader="true")
    stream = db.watch(key=b"a")
    assert db.write(b"a") == stream.events(1)[0].kv.mod_revision


def test_without_tokens_nobody_authenticates(db):
    with refused(Code.FAILED_PRECONDITION, "etcdserver: authentication is not enabled"):
        db.Authenticate(name="root", password="secret")


@pytest.mark.baton_only
def test_the_rest_is_unimplemented_and_names_batons_way(db):
    for method, advice in [
            ("KV/RangeStream", ""), ("Maintenance/Snapshot", "backup"), ("Maintenance/HashKV", ""),
            ("Maintenance/Downgrade", ""), ("Cluster/MemberAdd", "cluster"),
            ("Cluster/MemberRemove", "cluster"), ("Auth/UserAdd", "token"),
            ("Auth/RoleGrantPermission", "token"), ("Auth/AuthEnable", "token"), ("No/Such", "")]:
        with refused(Code.UNIMPLEMENTED) as caught:
            db.channel.unary_unary(f"/etcdserverpb.{method}")(b"", timeout=PATIENCE)
        assert advice in caught.value.details(), method
    with refused(Code.UNIMPLEMENTED):
        db.Alarm(action="ACTIVATE", alarm="NOSPACE")


@pytest.mark.baton_only
def test_a_stop_ends_every_open_call(server, db):
    holder, lease = db.grant(), db.grant()
    db.Campaign(name=b"job", lease=holder)
    waiter = db.begin("Lock", name=b"job", lease=lease)
    streams = [db.watch(key=b"a"), db.observe(b"job"), Stream(db, "LeaseKeepAlive")]
    streams[2].send(ID=lease)
    assert streams[1].receive() and streams[2].receive()
    await_contenders(db, b"job", 2)
    server.stop()
    for end in (waiter.result, *(stream.receive for stream in streams)):
        with refused(Code.UNAVAILABLE):
            end()


@pytest.mark.baton_only
def test_port_zero_is_logged_and_advertised(tmp_path):
    with Server(tmp_path / "server", "--etcd-listen", "127.0.0.1:0"):
        log = (tmp_path / "server/log").read_text()
        endpoint = re.search(r"etcd's API is on (\S+)\n(?s:.*) is listening on", log)[1]
        db = Client(endpoint)
        with db.channel:
            assert db.MemberList().members[0].clientURLs == [f"http://{endpoint}"]


@pytest.mark.baton_only
def test_another_address_can_be_advertised(tmp_path):
    server = Baton(tmp_path / "server")
    name = server.endpoint.replace("127.0.0.1", "localhost")
    server.add_flags("--etcd-advertise", name)
    with server:
        assert server.connect().MemberList().members[0].clientURLs == [f"http://{name}"]


@pytest.mark.baton_only
def test_a_server_that_could_not_keep_the_contract_does_not_start(server, tmp_path):
    for flags, cause in [(["--etcd-listen", "127.0.0.1:0", "--durability", "none"], "durability"),
                         (["--etcd-listen", server.endpoint], server.endpoint)]:
        command = [SERVER, "--data-dir", tmp_path / "data", "--listen", "127.0.0.1:0", *flags]
        done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
        assert done.returncode > 0 and cause in done.stderr
