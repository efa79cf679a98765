"""The measuring side, against Baton's own programs. Nothing here asserts a speed."""

import fcntl
import json
import math
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import collapse_probes
import grpc
import pytest
import servers
import sync_probe
from baton_probes import Baton, BatonRestart, late_growth
from collapse_probes import Best, Steady, counting_errors
from echo_probe import Echo
from lab import Figures, Lab
from postgres_probe import window_figures
from postgres_workloads import zipf
from processes import ROOT, Failure, Process, free_port, number, run
from sync_probe import Sync
from traffic import LONG_TRANSFER, TRAFFIC, UNARY_PUT

PROGRAMS = Path(os.environ.get("BATON_TEST_PROGRAMS", ROOT / "build/bin"))


def measure(probe):
    """For as long as a busy machine needs to do anything."""
    for seconds in (0.2, 2, 20):
        with Lab(PROGRAMS, seconds, hold=5 * seconds) as lab:
            try:
                return probe.measure(lab)
            except Failure as failure:
                assert "measured window" in str(failure)
    raise AssertionError("it never did anything")


class Meter(grpc.GenericRpcHandler):
    """Passes calls on. Counts the stream's messages between the two Status calls around a run."""

    def __init__(self, channel):
        self._channel = channel
        self._counting = False
        self.requests = []
        self.responses = []

    def service(self, details):
        def status(request, _context):
            self._counting = not self._counting
            return self._channel.unary_unary(details.method)(request)

        def exchange(requests, _context):
            call = self._channel.stream_stream(details.method)
            return self._count(call(self._count(requests, self.requests)), self.responses)

        if details.method.endswith("/Status"):
            return grpc.unary_unary_rpc_method_handler(status)
        return grpc.stream_stream_rpc_method_handler(exchange)

    def _count(self, messages, sizes):
        for message in messages:
            if self._counting:
                sizes.append(len(message))
            yield message


def metered(server, arguments):
    """Commits, and for each of them the bytes out, the bytes back and the trips."""
    with grpc.insecure_channel(server.address, [("grpc.enable_http_proxy", 0)]) as channel:
        meter = Meter(channel)
        proxy = grpc.server(ThreadPoolExecutor(4), [meter])
        port = proxy.add_insecure_port("127.0.0.1:0")
        proxy.start()
        try:
            commits = json.loads(run(PROGRAMS / "baton-bench", *arguments.split(), "--json",
                                     "--clients=1", "--connections=1", "--warmup=0",
                                     f"--address=127.0.0.1:{port}"))["commits"]
        finally:
            proxy.stop(0).wait()
    totals = sum(meter.requests), sum(meter.responses), len(meter.requests)
    return commits, [total / max(commits, 1) for total in totals]


LONG = "transfer --accounts-per-transfer 3 --for-update --think-trips 2"


@pytest.mark.parametrize("workload", [*TRAFFIC, LONG])
def test_the_echo_has_the_bytes_and_trips_of_the_workload(workload, tmp_path):
    expected = TRAFFIC.get(workload, LONG_TRANSFER)
    keys = "--keys 5000" if workload.startswith(("point", "ycsb")) else ""
    with servers.baton(PROGRAMS, tmp_path, "--durability=async") as server:
        for seconds in (0.5, 2, 8, 32, 128):  # Until a mix has drawn enough to show its mean.
            commits, (sent, received, trips) = metered(
                server, f"{workload} {keys} --seconds {seconds}")
            if commits >= 1000:
                break
    # Ids, versions and counters are a few bytes shorter in so short a run.
    assert sent == pytest.approx(expected.request_bytes, rel=0.2, abs=6 * expected.trips)
    assert received == pytest.approx(expected.response_bytes, rel=0.2, abs=6 * expected.trips)
    assert trips == pytest.approx(expected.trips, rel=0.1)


@pytest.mark.parametrize("ours, traffic, trips", [
    (Baton("ssi", 5), TRAFFIC["ssi"], 2.5), (Baton("point-read", 3, 3), TRAFFIC["point-read"], 1),
    (Baton("hot-rows", 8, 8), TRAFFIC["hot-rows"], 1),
    (Baton("hot-key-txn", 9), TRAFFIC["hot-key-txn"], 1),
    (Baton("point-write", 4, 1, "--unary"), UNARY_PUT, 1)])
def test_the_echo_answers_in_each_shape(ours, traffic, trips):
    figures = measure(Echo(ours, traffic))
    assert figures["rate"] * trips == pytest.approx(figures["trips_per_s"])
    assert 0 < figures["p50_us"] <= figures["p99_us"]


@pytest.mark.parametrize("unary", [[], ["--unary"]])
@pytest.mark.parametrize("share", [0, 0.25, 1])
def test_the_echo_writes_a_block_for_each_lone_trip_that_is_synced(share, unary, tmp_path):
    with servers.echo(PROGRAMS, tmp_path) as server:
        def blocks_written():
            return number(r"wchar: (\d+)", server.process._proc("io").read_text()) // 4096

        for seconds in (0.25, 1, 4, 16, 64):
            before = blocks_written()
            trips = seconds * json.loads(run(
                PROGRAMS / "echo-bench", "drive", "--port", server.port, "--clients=1", *unary,
                "--synced", share, "--warmup=0", "--seconds", seconds))["trips_per_s"]
            if trips >= 100:
                break
        assert blocks_written() - before == pytest.approx(share * trips, abs=0.05 * trips)


@pytest.mark.parametrize("unary", [[], ["--unary"]])
def test_the_echo_refuses_to_sync_without_a_directory(unary):
    port = free_port()
    with Process([PROGRAMS / "echo-bench", "serve", "--port", port]) as server:
        server.await_line("listening on")
        with pytest.raises(Failure, match="cannot sync without --log-dir"):
            run(PROGRAMS / "echo-bench", "drive", "--port", port, "--synced=1", *unary)


def test_the_echo_names_what_it_cannot_do():
    drive = [PROGRAMS / "echo-bench", "drive", "--port", free_port()]
    with pytest.raises(Failure, match="could not reach 127.0.0.1"):
        run(*drive)
    with pytest.raises(Failure, match="use more connections"):
        run(*drive, "--response-bytes", 100_000)


def test_a_held_run_watches_the_server():
    figures = measure(Baton("hot-rows", 4, more="--open-snapshot", held=True))
    assert figures["snapshots_lost"] == figures["retries"] == 0
    assert figures["switches_a_commit"] > 0


def test_the_hold_bounds_how_far_back_reads_go(tmp_path: Path) -> None:
    server = servers.Server(None, 1)
    for hold, ago in ((3, 3), (600, 60)):
        with Lab(tmp_path, 1, hold) as lab:
            command = Baton("past-read", 2)._command(lab, server, 1)
        assert command[command.index("--ago") + 1] == ago


def test_history_runs_have_the_figures_of_their_rows() -> None:
    past = measure(Baton("past-read", 2, more="--keys 10 --leases 10"))
    assert 0 <= past["replaced_share"] <= 1
    assert {"writes_per_s", "first_read_us", "renewals_per_s"} <= past.keys()
    assert measure(Baton("hot-key", 2, flags="--history=0"))["rate"] > 0


def test_loaded_keys_last_through_the_rounds():
    with Lab(PROGRAMS, 1, 1) as lab:
        for probe in [Baton("ycsb-d", 2, keys=500), BatonRestart(500)] * 2:
            assert probe.measure(lab)["rate"] > 0


def test_a_steady_run_is_long_whatever_was_asked(tmp_path: Path) -> None:
    (tmp_path / "baton-server").write_text(f'#!/bin/sh\necho "$@" >{tmp_path}/server\n'
                                           "echo is listening on; exec sleep 600\n")
    (tmp_path / "baton-bench").write_text(f'#!/bin/sh\necho "$@" >{tmp_path}/bench\n'
                                          f"echo '{bench_report()}'\n")
    for program in tmp_path.iterdir():
        program.chmod(0o700)
    for asked, taken in ((0.5, 5.0), (9.0, 9.0)):
        with Lab(tmp_path, asked, 1) as lab:
            Steady("ssi", 10_000).measure(lab)
        assert f"--seconds {taken} --warmup 3.0" in (tmp_path / "bench").read_text()
    assert "--max-memory=1GiB" in (tmp_path / "server").read_text()


def test_a_steady_run_has_the_figures_of_its_row(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(collapse_probes, "WARMUP_SECONDS", 0)
    monkeypatch.setattr(collapse_probes, "SECONDS_MIN", 0)
    figures = measure(Steady("transfer", 4))
    assert figures["errors"] == 0 and figures["p99_us"] <= figures["max_us"]


def bench_report(errors: int = 0) -> str:
    return json.dumps({"commits_per_s": 0, "p50_us": 0, "p99_us": 0, "max_us": 0, "retries": 0,
                       "errors": errors})


def test_failed_transactions_are_counted_but_a_failed_check_is_a_failure() -> None:
    def ending_with(*complaints: str) -> Figures:
        script = 'echo "$0"; for line; do echo "baton-bench: $line" >&2; done; exit 1'
        with Process(["sh", "-c", script, bench_report(errors=7), *complaints]) as bench:
            return counting_errors(bench, 60)

    errors, check = "7 of the transactions failed, one with OVERLOADED", 'check "total" failed'
    assert ending_with(errors)["errors"] == 7
    for complaints in ([errors, check], [check], []):
        with pytest.raises(Failure, match="ended with status 1"):
            ending_with(*complaints)


def test_the_best_rate_is_of_sound_runs(monkeypatch: pytest.MonkeyPatch) -> None:
    runs = {1: (5, 0), 2: (9, 0), 3: (7, 0), 4: (8, 1), 5: (0, 0)}
    monkeypatch.setattr(Steady, "measure",
                        lambda self, _lab: dict(zip(("rate", "errors"), runs[self.clients])))
    assert Best("ssi", (1, 2, 3)).measure(None)["rate"] == 9
    for count in (4, 5):
        with pytest.raises(Failure, match=f"{count} clients had"):
            Best("ssi", (1, count)).measure(None)


def test_the_bare_sync_overwrites_one_block_at_a_time(monkeypatch: pytest.MonkeyPatch,
                                                      tmp_path: Path) -> None:
    with open(tmp_path / "file", "wb") as file:
        try:
            fcntl.fcntl(file, fcntl.F_SETFL, direct := os.O_DIRECT)
        except OSError:
            direct = 0
    calls: list[object] = []
    real = os.pwrite

    def pwrite(file: int, data: bytes, offset: int) -> int:
        calls.append((offset, len(data), fcntl.fcntl(file, fcntl.F_GETFL) & os.O_DIRECT))
        return real(file, data, offset)

    monkeypatch.setattr(sync_probe, "SEGMENT_BYTES", 1 << 20)
    monkeypatch.setattr(os, "pwrite", pwrite)
    monkeypatch.setattr(os, "fdatasync", lambda _file: calls.append("sync"))
    assert measure(Sync(Baton("point-write", 1)))["p50_us"] > 0
    assert calls[:2] == [(0, 1 << 20, direct), "sync"]
    writes, syncs = calls[2::2], calls[3::2]
    assert writes == [(i % 256 * 4096, 4096, direct) for i in range(len(writes))]
    assert set(syncs) == {"sync"} and len(syncs) == len(writes)


def test_memory_that_keeps_growing_shows():
    assert late_growth([1, 5, 9, 10, 8, 10]) == 1
    assert late_growth([1, 2, 3, 4, 5, 6]) == 1.5
    assert late_growth([1, 2]) is None


def test_pgbench_is_counted_in_the_window_only():
    log = ["0 1 9000000 0 99 999999 5",  # Warming up.
           "0 2 100 0 100 0 0", "1 1 300 0 101 999999 2", "0 3 200 1 101 5 0",
           "1 2 5000 0 102 0 2",         # In flight at the end.
           "2 1 failed 0 102 7 9"]
    assert window_figures(log, 100, 2) == {
        "rate": 1.5, "p50_us": 200, "p99_us": 5000, "retries_a_commit": 1}
    with pytest.raises(Failure, match="nothing committed"):
        window_figures(log, 200, 2)


def test_pgbench_draws_ranks_as_baton_bench_does():
    def rank(draw):
        # pgbench's int rounds.
        return eval(zipf(1000), {"greatest": max, "int": round, "pow": math.pow,
                                 "random": lambda _low, high: round(draw * high)})

    assert (rank(0), rank(1)) == (1, 1000)
    weights = [k**-0.99 for k in range(1, 1001)]
    for k in (1, 2, 10, 100):
        share = sum(weights[:k]) / sum(weights)
        assert rank(share - 0.003) <= k < rank(share + 0.003)


def test_settings_in_the_environment_do_not_reach_a_server(monkeypatch):
    for name in ("BATON_DURABILITY", "PGOPTIONS", "ETCD_UNSAFE_NO_FSYNC", "http_proxy", "KEPT"):
        monkeypatch.setenv(name, "marked")
    assert [line for line in run("env").splitlines() if "marked" in line] == ["KEPT=marked"]


def test_a_server_that_does_not_start_is_quoted(tmp_path):
    with pytest.raises(Failure, match="--no-such-flag"):
        with servers.baton(PROGRAMS, tmp_path, "--no-such-flag"):
            pass


def test_children_do_not_outlive_the_tool(tmp_path):
    os.mkfifo(fifo := tmp_path / "fifo")
    child = ["sh", "-c", f"exec sleep 600 >{fifo}"]
    with subprocess.Popen(
            [sys.executable, "-B", "-c", f"import processes; processes.run(*{child})"],
            cwd=Path(sys.modules[Process.__module__].__file__).parent) as tool:
        with open(fifo) as held_by_the_child:
            tool.send_signal(signal.SIGKILL)
            assert held_by_the_child.read() == ""
