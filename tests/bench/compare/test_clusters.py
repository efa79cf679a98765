"""The measurements of three members, without the peers. Nothing here asserts a speed."""

import socket
import time
from pathlib import Path

import cluster_probes
import pytest
from cluster_probes import BatonTrio, EtcdTrio, Failover, first_success
from clusters import BatonCluster
from lab import Lab
from processes import Failure, free_port, run
from relay import relay
from test_probes import PROGRAMS, measure


def test_a_relay_delays_each_direction_and_keeps_the_order() -> None:
    sent = bytes(range(256)) * 100
    with (socket.create_server(("127.0.0.1", 0)) as listener,
          relay(listener.getsockname()[1], 0.05) as port,
          socket.create_connection(("127.0.0.1", port)) as caller, listener.accept()[0] as server):
        for sender, receiver in ((caller, server), (server, caller)):
            began = time.monotonic()
            for i in range(0, len(sent), 100):
                sender.sendall(sent[i:i + 100])
            assert receiver.recv(len(sent), socket.MSG_WAITALL) == sent
            assert time.monotonic() - began >= 0.05
        server.close()
        assert caller.recv(1) == b""


def test_a_relay_to_nobody_hangs_up() -> None:
    with relay(free_port(), 0) as port, socket.create_connection(("127.0.0.1", port)) as caller:
        assert caller.recv(1) == b""


def test_a_commit_waits_for_the_delay_and_a_short_run_proves_no_steadiness(
        monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(BatonCluster, "leader_changes", lambda _self, _seen: 0.0)
    figures = measure(BatonTrio("hot-key", 2, delay_ms=10))
    assert figures["p50_us"] >= 19_000
    assert figures["leader_changes"] == 0 and "steady_leader_changes" not in figures


def test_a_change_of_leader_is_counted() -> None:
    with Lab(PROGRAMS, 1, 1) as lab, (cluster := BatonCluster(lab)).running() as leader:
        seen = cluster.leaders_seen()
        successor = "abc"[cluster.members.index(leader) - 1]
        run(PROGRAMS / "baton", "--address", leader.address, "cluster", "transfer", successor)
        run(*cluster.put_command(leader))
        assert cluster.leader_changes(seen) >= 1


def test_a_failover_is_timed() -> None:
    assert measure(Failover(BatonCluster))["failover_ms"] > 0


def test_attempts_that_hang_or_fail_do_not_count(monkeypatch: pytest.MonkeyPatch) -> None:
    began = time.monotonic()
    assert first_success([["sleep", 600], ["false"], ["sleep", 0.2]]) - began >= 0.2
    monkeypatch.setattr(cluster_probes, "ELECTION_SECONDS_MAX", 0.2)
    with pytest.raises(Failure, match="committed nothing"):
        first_success([["false"]])


def test_a_member_that_does_not_start_is_quoted(tmp_path: Path) -> None:
    (tmp_path / "baton-server").write_text(
        '#!/bin/sh\ncase "$*" in *"--node c"*) echo no room; exit 1;; esac; exec sleep 600\n')
    (tmp_path / "baton-server").chmod(0o700)
    with Lab(tmp_path, 1, 1) as lab, pytest.raises(Failure, match="no room"):
        BatonTrio("hot-key", 1).measure(lab)


def test_etcd_has_the_better_of_its_loads(monkeypatch: pytest.MonkeyPatch) -> None:
    rates = [3, 7]
    monkeypatch.setattr(EtcdTrio, "_drive", lambda _self, _lab, _load: {"rate": rates.pop()})
    assert measure(EtcdTrio("hot-key", 100)) == {"rate": 7} and not rates
