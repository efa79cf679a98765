"""Patroni runs two PostgreSQL servers, and elects their primary through the JSON gateway."""

import base64
import json
import os
import shutil
import signal
import sys
import tempfile
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import psycopg2

from processes import fetch, new_store, reserve, running, until

TTL_SECONDS = 20  # The least that Patroni allows.
PASSWORD = os.urandom(16).hex()
# PostgreSQL refuses to run as root.
USER = {"user": "nobody", "group": "nogroup", "extra_groups": []} if os.geteuid() == 0 else {}


class Member:
    def __init__(self, name, store, logs, cleanup):
        self.name, self.rest, self._postgres = name, reserve(cleanup), reserve(cleanup)
        self._log, self._cleanup = logs / f"patroni-{name}.log", cleanup
        self._home = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        (self._home / "patroni.yml").write_text(json.dumps({
            "scope": "proof", "name": name,
            "etcd3": {"host": next(iter(store.servers))},  # It learns the others from MemberList.
            "restapi": {"listen": self.rest, "connect_address": self.rest},
            "watchdog": {"mode": "off"},
            "bootstrap": {"dcs": {"ttl": TTL_SECONDS, "loop_wait": 2, "retry_timeout": 9},
                          "initdb": ["no-sync", "no-locale", {"auth": "scram-sha-256"}]},
            "postgresql": {
                "listen": self._postgres, "connect_address": self._postgres,
                "data_dir": f"{self._home}/data", "pgpass": f"{self._home}/pgpass",
                "parameters": {"unix_socket_directories": str(self._home)},
                "basebackup": [{"checkpoint": "fast"}, "no-sync"],
                "authentication": {role: {"username": role, "password": PASSWORD}
                                   for role in ("superuser", "replication")}},
        }))
        if USER:
            for path in (self._home, self._home / "patroni.yml"):
                shutil.chown(path, USER["user"])

    def start(self):
        self._process = self._cleanup.enter_context(running(
            self._log, sys.executable, shutil.which("patroni"), "patroni.yml", cwd=self._home,
            stop=signal.SIGTERM, **USER))

    def crash(self):
        """Patroni gets no chance to give up the leader's key."""
        self._process.kill()
        os.kill(int((self._home / "data/postmaster.pid").read_text().split()[0]), signal.SIGQUIT)

    def sql(self, statement):
        """The rows, or None if PostgreSQL is down or refuses."""
        assert self._process.poll() is None, self._log.read_text()[-2000:]
        url = f"postgresql://superuser:{PASSWORD}@{self._postgres}/postgres"
        with suppress(psycopg2.Error), closing(psycopg2.connect(url)) as connection:
            connection.autocommit = True
            cursor = connection.cursor()
            cursor.execute(statement)
            return cursor.fetchall()

    def insert(self, number):
        return self.sql("CREATE TABLE IF NOT EXISTS t (n int PRIMARY KEY);"
                        f"INSERT INTO t VALUES ({number}) RETURNING n")

    def await_rows(self, *numbers):
        until(lambda: self.sql("SELECT n FROM t ORDER BY n") == [(n,) for n in numbers])


def leader_key(store):
    key = base64.b64encode(b"/service/proof/leader").decode()
    (entry,) = fetch(store.leader(), "/v3/kv/range", {"key": key})["kvs"]
    return base64.b64decode(entry["value"]).decode(), entry["create_revision"], entry["lease"]


def test_patroni_elects_a_primary_and_fails_over(tmp_path):
    with new_store(tmp_path) as store, ExitStack() as cleanup:
        members = [Member(name, store, tmp_path, cleanup) for name in ("one", "two")]
        for member in members:
            member.start()
        primary = until(lambda: next((member for member in members if member.insert(1)), None))
        (replica,) = set(members) - {primary}
        replica.await_rows(1)
        elected = leader_key(store)
        assert elected[0] == primary.name

        # Baton's failovers cause none of PostgreSQL's. Each server goes down once, so that Patroni
        # loses the one that it talks to. Then the leader stays down for longer than the lease.
        for server in store.servers.values():
            store.leader()
            server.kill()
            time.sleep(5)
            server.start()
        with store.leader_killed():
            deadline = time.monotonic() + TTL_SECONDS + 5
            while time.monotonic() < deadline:
                assert primary.sql("SELECT pg_is_in_recovery()") == [(False,)]
                time.sleep(0.5)
        assert leader_key(store) == elected
        assert primary.insert(2) and not replica.insert(3)
        replica.await_rows(1, 2)

        # The replica takes over once the lease has run out, and no sooner.
        primary.crash()
        crashed = time.monotonic()
        until(lambda: replica.insert(3))
        assert TTL_SECONDS - 5 < time.monotonic() - crashed < TTL_SECONDS + 15
        assert leader_key(store)[0] == replica.name

        primary.start()
        primary.await_rows(1, 2, 3)
        assert primary.sql("SELECT pg_is_in_recovery()") == [(True,)]

        # A planned switchover goes by watches and conditional deletes instead.
        until(lambda: all(member.get("timeline") == 2
                          for member in fetch(replica.rest, "/cluster")["members"]))
        with suppress(json.JSONDecodeError):  # The answer is a sentence.
            fetch(replica.rest, "/switchover", {"leader": replica.name, "candidate": primary.name})
        until(lambda: primary.insert(4))
        replica.await_rows(1, 2, 3, 4)
        assert leader_key(store)[0] == primary.name
