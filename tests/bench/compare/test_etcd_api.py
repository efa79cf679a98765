"""The rows of etcd's API. The load tools here are stand-ins, unless a test says otherwise."""

import contextlib
import json
import os
import shutil
import sys
import urllib.request

import pytest
import servers
from etcd_api_probes import LOADS, EtcdApi, Load, drive, rate_of
from lab import Lab
from processes import Failure, Process, run
from servers import Server
from test_probes import PROGRAMS

SPIN = "import time\nwhile time.process_time() < 0.3: pass\n"


def summary(rate, *counts):
    bars = "".join(f"  0.00{i} [{count}]\t|∎\n" for i, count in enumerate(counts))
    return (f"\nSummary:\n  Total:\t1.0 secs.\n  Requests/sec:\t{rate}\n\n"
            f"Response time histogram:\n{bars}\nLatency distribution:\n  10% in 0.1 secs.\n")


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Puts a Python program first on PATH."""
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")

    def program(name, source):
        (tmp_path / name).write_text(f"#!{sys.executable}\n{source}")
        (tmp_path / name).chmod(0o755)
    return program


@pytest.fixture
def idle_server():
    with Process(["sleep", 600]) as process:
        yield Server(process, 0)


def test_the_rate_of_watchers_is_that_of_their_events():
    output = summary(9, 1000) + "Watch events received summary:" + summary(7.5, 1, 4)
    assert rate_of(output, 5) == 7.5


@pytest.mark.parametrize("output, complaint", [
    (summary(7, 1, 3), "4 results of 5"),
    (summary(9, 1000) + "Watch events received summary:", "1000 results of 5"),
    (summary(7, 5) + "\nError distribution:\n  [2]\tetcdserver: no leader\n", "no leader"),
    ("\nError distribution:\n  [5]\tetcdserver: too many requests\n", "too many requests"),
    ("", "found no")])
def test_a_run_that_lost_results_has_no_rate(output, complaint):
    with pytest.raises(Failure, match=complaint):
        rate_of(output, 5)


def test_the_tool_and_the_server_are_each_charged_their_own_time(install, idle_server):
    install("busy", f"{SPIN}print({summary(7, 1)!r})")
    figures = drive(idle_server, Load((), 1, tool=("busy",)), "", 1)
    assert 0 < figures["tool_percent"] <= 100 / len(os.sched_getaffinity(0))
    assert figures["server_us"] < 100_000


def test_the_warm_up_sizes_the_run_and_the_better_way_counts(install, idle_server, monkeypatch,
                                                             tmp_path):
    install("etcd-benchmark", f"""import sys
print(*sys.argv[1:3], file=open({str(tmp_path / "calls")!r}, "a"))
print("Summary: Requests/sec:", sys.argv[1])""")
    monkeypatch.setitem(LOADS, "fake", Load(("3000", "7000", "100"), 50, results_a_request=10))
    monkeypatch.setattr(EtcdApi, "_serving", lambda *_: contextlib.nullcontext(idle_server))
    assert EtcdApi("Baton", "fake").measure(Lab(PROGRAMS, 2, 2))["rate"] == 7000
    assert (tmp_path / "calls").read_text().splitlines() == [
        "3000 --total=50", "3000 --total=600", "7000 --total=50", "7000 --total=1400",
        "100 --total=50", "100 --total=50"]


def test_an_older_etcd_is_refused(install):
    install("etcd", "print('etcd Version: 3.4.23')")
    with pytest.raises(Failure, match="3.4.23"):
        EtcdApi("etcd", "put").measure(Lab(PROGRAMS, 1, 1))


def test_baton_is_addressed_at_etcds_api(tmp_path):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with (servers.baton_as_etcd(PROGRAMS, tmp_path) as server,
          direct.open(f"http://{server.address}/version", timeout=60) as answer):
        assert "etcdserver" in json.load(answer)


@pytest.mark.skipif(not shutil.which("etcd-list"), reason="the real load tools are not on PATH")
def test_the_real_lister_notices_a_missing_key(tmp_path):
    with servers.baton_as_etcd(PROGRAMS, tmp_path) as server:
        endpoint = f"--endpoints={server.address}"
        run("etcd-benchmark", endpoint, "txn-put", "--key-space-size=25", "--total=25")
        assert rate_of(run("etcd-list", endpoint, "--keys=25", "--page=10"), 1) > 0
        with pytest.raises(Failure, match="with 26 keys left"):
            run("etcd-list", endpoint, "--keys=26", "--page=10")
