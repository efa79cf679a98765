"""etcd's own command line."""

import json
import re
import subprocess
from contextlib import contextmanager

import pytest

from api import PATIENCE
from servers import tool
from support import eventually
from users import await_contenders


class Etcdctl:
    def __init__(self, server, *flags, scheme="http"):
        self._command = [tool("etcdctl"), f"--endpoints={scheme}://{server.endpoint}",
                         f"--dial-timeout={PATIENCE}s", f"--command-timeout={PATIENCE}s", *flags]

    def __call__(self, line, text=""):
        """Returns the lines that it prints."""
        done = self._run(line, text)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.splitlines()

    def json(self, line):
        return json.loads(*self(f"{line} -w json"))

    def error(self, line):
        done = self._run(line)
        assert done.returncode > 0, done.stdout
        return done.stderr

    @contextmanager
    def running(self, line):
        """Yields a function that reads so many lines, and ends the program as Ctrl-C would."""
        with subprocess.Popen([*self._command, *line.split()], env={}, text=True,
                              stdout=subprocess.PIPE) as process:
            try:
                yield lambda count: [process.stdout.readline().strip() for _ in range(count)]
                process.terminate()
                process.wait(PATIENCE)
            finally:
                process.kill()

    def _run(self, line, text=""):
        return subprocess.run([*self._command, *line.split()], input=text, env={}, text=True,
                              capture_output=True)


@pytest.fixture
def ctl(server):
    return Etcdctl(server)


def test_keys(ctl):
    assert ctl("put fruit/b banana") == ctl("put fruit/a apple") == ["OK"]
    revision = ctl.json("get fruit/a")["kvs"][0]["mod_revision"]
    assert ctl("put fruit/a apricot --prev-kv") == ["OK", "fruit/a", "apple"]
    assert ctl("get fruit/ --prefix") == ["fruit/a", "apricot", "fruit/b", "banana"]
    assert ctl("get f --from-key --sort-by CREATE --order ASCEND --limit 1 --keys-only") == [
        "fruit/b", ""]
    assert ctl(f"get fruit/a --rev {revision} --print-value-only") == ["apple"]
    assert ctl(f"compaction {revision + 1}") == [f"compacted revision {revision + 1}"]
    assert "required revision has been compacted" in ctl.error(f"get fruit/a --rev {revision}")
    assert ctl("del fruit/ --prefix") == ["2"]
    assert ctl("get fruit/a --consistency s") == []


def test_a_transaction(ctl):
    script = 'create("seat") = "0"\n\nput seat ada\n\nget seat\n\n'
    assert ctl("txn", script) == ["SUCCESS", "", "OK"]
    assert ctl("txn", script) == ["FAILURE", "", "seat", "ada"]


def test_a_watch(ctl, db):
    with ctl.running(f"watch a --prefix --prev-kv --rev {db.write(b'a1', b'x')}") as read:
        assert read(3) == ["PUT", "a1", "x"]
        db.DeleteRange(key=b"a1")
        assert read(5) == ["DELETE", "a1", "x", "a1", ""]


def test_a_lease(ctl):
    lease = re.fullmatch(r"lease (\w+) granted with TTL\(3600s\)", *ctl("lease grant 3600"))[1]
    ctl(f"put a 1 --lease {lease}")
    assert ctl(f"lease keep-alive {lease} --once") == [f"lease {lease} keepalived with TTL(3600)"]
    assert ctl(f"lease timetolive {lease} --keys")[0].endswith("attached keys([a])")
    assert ctl("lease list") == ["found 1 leases", lease]
    assert ctl(f"lease revoke {lease}") == [f"lease {lease} revoked"]
    assert ctl(f"lease timetolive {lease}") == [f"lease {lease} already expired"]
    assert ctl("get a") == []


def test_a_lock_that_the_client_builds_queues_with_the_servers(ctl, db):
    key = db.Lock(name=b"job", lease=db.grant()).key
    with ctl.running("lock job --ttl 3600") as read:
        await_contenders(db, b"job", 2)
        waiter = db.begin("Lock", name=b"job", lease=db.grant())
        await_contenders(db, b"job", 3)
        db.Unlock(key=key)
        assert read(1)[0].encode() in db.contents() and not waiter.done()
    db.Unlock(key=waiter.result().key)
    assert ctl("lock job /bin/echo inside") == ["inside"]


def test_an_election(ctl, db):
    with ctl.running("elect chief --listen") as observe, ctl.running("elect chief ada") as read:
        key, value = read(2)
        assert observe(2) == [key, value] == [db.Leader(name=b"chief").kv.key.decode(), "ada"]


def test_the_servers_state(server, ctl):
    assert server.endpoint in ctl("endpoint status -w table")[3]
    assert ctl.json("endpoint health")[0]["health"] is True
    assert re.fullmatch(rf"\w+, started, \S+, \S*, http://{server.endpoint}, false",
                        *ctl("member list"))
    assert ctl("alarm list") == ctl("alarm disarm") == []
    assert ctl("defrag")[0].startswith("Finished defragmenting")


@pytest.mark.baton_only
def test_what_is_not_served_says_what_to_use(ctl, tmp_path):
    assert "token" in ctl.error("user add ada:secret")
    assert "backup" in ctl.error(f"snapshot save {tmp_path}/snapshot")


@pytest.mark.baton_only
def test_certificates_and_a_user(secure, credentials):
    def as_user(user):
        return Etcdctl(secure, "--cacert", credentials.ca, "--cert", credentials.cert,
                       "--key", credentials.key, "--user", user, scheme="https")

    shop = as_user(f"shop:{credentials.shop}")
    revision = shop.json("put shop/1 x")["header"]["revision"]
    with shop.running(f"watch shop/1 --rev {revision}") as read:
        assert read(3) == ["PUT", "shop/1", "x"]
    assert shop.json("endpoint health")[0]["health"] is True
    assert "etcdserver: permission denied" in shop.error("put prices/1 0")
    assert "invalid user ID or password" in as_user("shop:wrong").error("get shop/1")


def test_a_cluster(cluster):
    leader, follower, _ = cluster.roles()
    ctl, db = Etcdctl(follower), follower.connect()
    eventually(lambda: all(member.clientURLs for member in db.MemberList().members))
    assert {row["Endpoint"] for row in ctl.json("endpoint status --cluster")} == {
        f"http://{node.endpoint}" for node in cluster.nodes}
    assert ctl("put a 1") == ["OK"]
    Etcdctl(leader)(f"move-leader {db.Status().header.member_id:x}")
    assert cluster.roles()[0] is follower
