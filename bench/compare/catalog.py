"""What is compared with what, and the targets."""

from dataclasses import replace

from baton_probes import TIER_LAG_MIB_MAX, Baton, BatonRestart, Embedded, RocksDb
from cluster_probes import STEADY_SECONDS, BatonTrio, EtcdTrio, Failover
from clusters import BatonCluster, EtcdCluster
from collapse_probes import Best, Steady
from echo_probe import Echo
from etcd_api_probes import EtcdApi
from etcd_probe import Etcd
from lab import Probe
from postgres_probe import Postgres
from postgres_workloads import WORKLOADS, YCSB_KEYS
from rows import Entry, Line, Row, Section, Sweep, Target
from sync_probe import Sync
from traffic import LONG_TRANSFER, TRAFFIC, UNARY_PUT, Traffic
from valkey_probes import Valkey, ValkeyRestart

_RATE = "commits a second"
_NONE = Target("≤", 0, always=True)
_NO_RETRIES = Line("retries", "retries", _NONE)
_RETRIES = Line("retries a commit", "retries_a_commit")
_TAIL = Line("p99 over the median", "p99_over_p50", Target("<", 3))


def _rate(name: str, against: Probe, at_least: float | None = None) -> Line:
    return Line(_RATE, "rate", None if at_least is None else Target("≥", at_least), name, against)


def _row(name: str, ours: Baton, *lines: Line, traffic: Traffic | None = None) -> Row:
    traffic = traffic or TRAFFIC.get(ours.workload)
    return Row(name, ours, lines, Echo(ours, traffic) if traffic else None)


def _beside_postgres(ours: Baton, at_least: float | None, *lines: Line, suffix: str = "") -> Row:
    peer = Postgres(ours.workload, ours.clients, ours.held)
    return _row(f"{ours.workload}-{ours.clients}{suffix}", ours,
                _rate("PostgreSQL", peer, at_least), *lines)


def _valkey(workload: str, at_least: float) -> Line:
    return _rate("Valkey", Valkey(workload, 64), at_least)


def _ssi(clients: int, at_least: float, of_snapshot: float) -> Row:
    weaker = Baton("ssi", clients, more="--isolation snapshot")
    return _beside_postgres(Baton("ssi", clients), at_least,
                            _rate("`snapshot`", weaker, of_snapshot),
                            Line("conservative conflicts", "conservative_conflicts"))


def _open_snapshot(workload: str, clients: int) -> Row:
    without = Baton(workload, clients, held=True)
    return _row(
        f"snapshot-{workload}-{clients}", replace(without, more="--open-snapshot"),
        _rate("without", without, 0.95),
        Line("snapshots given up", "snapshots_lost", _NONE),
        Line("resident MiB", "resident_mib", None, "without", without),
        Line("memory, last third over middle third", "late_memory_growth", Target("≤", 1.05)),
        Line("context switches a commit", "switches_a_commit", Target("≤", 1.05), "without",
             without))


def _with_history(workload: str, clients: int) -> Row:
    ours = Baton(workload, clients, held=True)
    return _row(f"history-{workload}-{clients}", ours,
                _rate("`--history 0`", replace(ours, flags="--history=0"), 0.9))


def _past_read(name: str, ours: Baton, rate: Line) -> Row:
    return _row(name, ours, rate,
                Line("share of reads since replaced", "replaced_share", Target("≥", 0.9, True)),
                Line("writes a second beside them", "writes_per_s"),
                Line("first read, µs", "first_read_us"))


def _unshared(workload: str, clients: int, at_least: float) -> Row:
    return _beside_postgres(Baton(workload, clients, clients), at_least, suffix="-unshared")


def _no_collapse(workload: str, *fewer: int) -> Row:
    best = Best(workload, fewer)
    return Row(f"no-collapse-{workload}", Steady(workload, 10_000), (
        _rate(f"best of {', '.join(map(str, fewer))} clients:", best, 0.8),
        Line("p99, µs", "p99_us"), Line("greatest latency, µs", "max_us"),
        Line("errors", "errors", _NONE)), slow=True)


def _latency(workload: str, clients: int) -> Row:
    ours = Baton(workload, clients, min(clients, 2))
    sync, echo = Sync(ours), Echo(ours, replace(TRAFFIC[workload], syncs=0))
    return Row(f"latency-{workload}-{clients}", ours, (
        Line("median, µs", "p50_us", None, "bare sync", sync),
        Line("median, µs", "p50_us", None, "bare echo", echo),
        Line("left over, µs", "p50_us", less=(sync, echo)),
        Line("median, µs", "p50_us", None, "echo that syncs", Echo(ours, TRAFFIC[workload]))))


def _trio(ours: BatonTrio, *lines: Line, suffix: str = "") -> Row:
    return Row(f"cluster-{ours.workload}-{ours.clients}{suffix}", ours,
               (*lines, Line("elections", "leader_changes", _NONE)))


def _standby(workload: str, at_least: float) -> Line:
    return _rate("PostgreSQL with a standby", Postgres(workload, 100, standby=True), at_least)


def _etcd_api(name: str, load: str, one: str, many: str, at_least: float) -> Row:
    peer = EtcdApi("etcd", load)
    return Row(f"etcd-{name}", EtcdApi("Baton", load), (
        Line(f"{many} a second", "rate", Target("≥", at_least), "etcd", peer),
        Line("load tool's share of the cores, %", "tool_percent", None, "etcd", peer),
        Line(f"server's processor time for {one}, µs", "server_us", None, "etcd", peer)))


def _ycsb(mix: str) -> Row:
    ours = Baton(f"ycsb-{mix}", 64, keys=YCSB_KEYS)
    if ours.workload not in WORKLOADS:
        return _row(ours.workload, ours, Line(_RATE, "rate"), Line("p99, µs", "p99_us"))
    peer = Postgres(ours.workload, 64)
    return _row(ours.workload, ours, _rate("PostgreSQL", peer),
                Line("p99, µs", "p99_us", None, "PostgreSQL", peer))


def _sweep(workload: str, *clients: int) -> Sweep:
    return Sweep(f"chart-{workload}", workload, {
        "Baton, shared connections": {n: Baton(workload, n, min(n, 2)) for n in clients},
        "Baton, a connection each": {n: Baton(workload, n, n) for n in clients},
        "Valkey, pipelined": {n: Valkey(workload, n) for n in clients},
        "Valkey, a connection each": {n: Valkey(workload, n, pipelined=False) for n in clients},
        "PostgreSQL": {n: Postgres(workload, n) for n in clients}})


_WRITES = Baton("point-write", 64)
_PAST = Baton("past-read", 64)
_LONG = Baton("transfer", 100, more="--accounts-per-transfer 3 --for-update --think-trips 2")
_VALKEY_RESTART = ValkeyRestart(5_000_000)

SECTIONS = (
    Section("shared-connections", "Clients share connections", (
        "The library's default. PostgreSQL runs `transfer` and `ssi` at SERIALIZABLE and the rest "
        "at READ COMMITTED. Valkey has the better of 1 × 64 and 4 × 16 pipelined requests. "
        "`bulk-insert` is held. The tier's lag is judged only once more log has been written than "
        "it may lag by."), (
        _beside_postgres(Baton("point-read", 64), 20, _valkey("point-read", 1)),
        _beside_postgres(_WRITES, 12, _valkey("point-write", 1.5)),
        _row("hot-key-64", Baton("hot-key", 64), _valkey("hot-key", 1.3), _NO_RETRIES),
        _beside_postgres(Baton("hot-key", 10), None, _TAIL),
        _beside_postgres(Baton("hot-key", 100), 200, _TAIL),
        _beside_postgres(Baton("hot-key", 1000), None,
                         _rate("100 clients", Baton("hot-key", 100), 1), _TAIL),
        _beside_postgres(Baton("hot-rows", 10), 2.5, _NO_RETRIES),
        _beside_postgres(Baton("hot-rows", 100), 15, _NO_RETRIES),
        _beside_postgres(Baton("hot-rows", 1000), 60, _NO_RETRIES),
        _beside_postgres(Baton("hot-key-txn", 100), 10, _NO_RETRIES),
        _row("hot-key-txn-1000", Baton("hot-key-txn", 1000),
             _rate("100 clients", Baton("hot-key-txn", 100), 0.9), _NO_RETRIES),
        _beside_postgres(
            Baton("transfer", 100), 10, replace(_RETRIES, target=Target("<", 1)),
            Line("most retries of one", "retries_max"),
            Line("fewest commits of a client", "client_commits_min", Target("≥", 1, always=True))),
        _ssi(32, 8, 0.85),
        _ssi(256, 20, 0.9),
        _beside_postgres(
            Baton("bulk-insert", 32, held=True), 4, Line("log written, MiB", "log_mib"),
            Line("tier's greatest lag, MiB", "tier_lag_mib", Target("≤", TIER_LAG_MIB_MAX, True))),
    )),
    Section("own-connections", "A connection for each client", (
        "The last row has unary calls on one channel. etcd's tool fixes its own load: 1,000 "
        "clients, at most 15,000 puts a second, keys of 256 bytes and values of 1,024."), (
        _unshared("point-read", 1, 0.8),
        _unshared("point-read", 64, 1.7),
        _unshared("point-write", 1, 1),
        _unshared("point-write", 64, 2),
        _row("point-write-64-unary", Baton("point-write", 64, 1, "--unary"),
             _rate("etcd", Etcd(), 2), traffic=UNARY_PUT),
    )),
    Section("no-collapse", "No collapse", (
        "10,000 clients share connections to a server with `--max-memory 1GiB`. Their rate is "
        "divided by the best that fewer clients reached in the same round. Each run has a warm-up "
        "of 3 s and lasts at least 5 s."), (
        _no_collapse("ssi", 32, 256, 1000),
        _no_collapse("transfer", 32, 100, 1000),
        _no_collapse("hot-key-txn", 32, 100, 1000),
    )),
    Section("low-concurrency", "Low concurrency", (
        "A commit needs at least one sync and one trip. What is left over is Baton's median less "
        "those two. With several clients, it includes waiting for a sync that is under way."), (
        _latency("point-write", 1),
        _latency("point-write", 2),
        _latency("point-write", 10),
        _latency("hot-key", 10),
    )),
    Section("other-work", "What other work costs", (
        "The rows beside an open snapshot are held. `storm` has no ceiling, because its rate "
        "depends on how the server divides its time between readers and scanners."), (
        _open_snapshot("hot-rows", 50),
        _open_snapshot("point-write", 64),
        _open_snapshot("storm", 85),
        _row("idle-watchers", replace(_WRITES, more="--watchers 1000"),
             _rate("without", _WRITES, 0.95)),
        _row("checkpoints", replace(_WRITES, flags="--checkpoint-interval=1s"),
             _rate("without", _WRITES),
             Line("p99, µs", "p99_us", Target("≤", 2), "without", _WRITES),
             Line("checkpoints", "checkpoints", Target("≥", 1, always=True))),
        _row("grant-order", replace(_LONG, flags="--grant-order=contention"),
             _rate("`fifo`", replace(_LONG, flags="--grant-order=fifo")), _RETRIES,
             traffic=LONG_TRANSFER),
    )),
    Section("history", "History and leases", (
        "The rows against `--history 0` are held. `past-read` reads a minute back, or as far as a "
        "held measurement lasts if that is less, beside 32 writers; the plain gets have no writer "
        "beside them. Its one key is written at least 1,000,000 times first. The 100,000 leases "
        "ask for 33,333 renewals a second."), (
        _with_history("point-write", 64),
        _with_history("hot-key", 100),
        _past_read("past-read-64", _PAST, _rate("`point-read`", Baton("point-read", 64), 0.1)),
        _past_read("past-read-one-key", replace(_PAST, more="--keys 1"),
                   _rate("100,000 keys:", _PAST, 0.9)),
        _row("held-leases", replace(_WRITES, more="--leases 100000"),
             _rate("without", _WRITES, 0.8),
             Line("renewals a second", "renewals_per_s", Target("≥", 30_000, always=True))),
    )),
    Section("three-nodes", "Three nodes on one machine", (
        "All members share the cores and one disk with the load generator. etcd has three members "
        "too, and PostgreSQL one synchronous standby. The delay is 1 ms each way between members, "
        "and the relays that add it also use the cores. Baton and etcd each have their default "
        "election timeout. `cluster-steady` is held `point-write` with 1,000 clients, and needs "
        f"`--hold {STEADY_SECONDS}` to meet its target."), (
        _trio(BatonTrio("point-write", 64), _rate("etcd", EtcdTrio("point-write", 64), 5)),
        _trio(BatonTrio("hot-key", 100), _rate("etcd's STM", EtcdTrio("hot-key", 100), 200),
              _standby("hot-key", 100)),
        _trio(BatonTrio("hot-key-txn", 100), _standby("hot-key-txn", 6)),
        _trio(BatonTrio("point-read", 64), _rate("Baton alone", Baton("point-read", 64), 0.5)),
        _trio(BatonTrio("hot-key", 1000, delay_ms=1),
              _rate("without", BatonTrio("hot-key", 1000), 0.9),
              _rate("relays that add nothing", BatonTrio("hot-key", 1000, delay_ms=0)),
              suffix="-delayed"),
        Row("cluster-failover", Failover(BatonCluster), (
            Line("from the kill to a commit, ms", "failover_ms", Target("≤", 0.7), "etcd",
                 Failover(EtcdCluster)),)),
        Row("cluster-steady", BatonTrio("point-write", 1000, held=True), (
            Line(_RATE, "rate"), Line("elections", "leader_changes"),
            Line("elections in ten minutes", "steady_leader_changes", _NONE)), slow=True),
    )),
    Section("etcd-api", "etcd's API", (
        "One Baton and one etcd, under etcd's own `benchmark`. The rows with 64 clients have the "
        "better of 2 and 16 connections. The watchers are 100 on each of 10 streams. `benchmark` "
        "cannot page, so `etcd-list` reads the 100,000 keys, in pages of 500, with etcd's Go "
        "client. The larger the load tool's share of the cores, the more it limits the ratio."), (
        _etcd_api("put-64", "put", "a put", "puts", 1.5),
        _etcd_api("txn-64", "txn", "a transaction", "transactions", 1.5),
        _etcd_api("get-64", "get", "a get", "gets", 1.5),
        _etcd_api("watch-1000", "watch", "an event", "events", 2),
        _etcd_api("list-100000", "list", "a list", "lists", 2),
    )),
    Section("ycsb", "YCSB", (
        "64 clients that share connections, on 1,000,000 keys. `valkey-benchmark` and `etcdctl` "
        "draw keys only uniformly, so they can express none of the mixes. `pgbench` cannot express "
        "`ycsb-d`, because its clients cannot tell each other which key is the latest."),
        tuple(map(_ycsb, "abcdef"))),
    Section("engine", "The engine alone", "In one process, with a log that no commit waits for.", (
        Row("embedded-read-modify-write", Embedded("read-modify-write", "--clients 1"),
            (_rate("RocksDB", RocksDb(), 10),)),
        Row("embedded-two-threads", Embedded("point-read", "--threads 2"),
            (_rate("one thread", Embedded("point-read", "--threads 1"), 1.8),)),
    )),
    Section("size", "Size", (
        "The keys are loaded once for all rounds, so the bytes after loading have no range. "
        "`ten-times-the-keys` is `point-read` on 10,000,000."), (
        Row("five-million-keys", BatonRestart(5_000_000), (
            Line("resident bytes a key, loaded", "bytes_a_key", Target("≤", 190, absolute=True),
                 "Valkey", _VALKEY_RESTART),
            Line("resident bytes a key, restarted", "restarted_bytes_a_key", None, "Valkey",
                 _VALKEY_RESTART),
            Line("keys a second at a restart", "rate", Target("≥", 1), "Valkey", _VALKEY_RESTART),
        ), slow=True),
        replace(_row("ten-times-the-keys", Baton("point-read", 64, keys=10_000_000),
                     _rate("1,000,000", Baton("point-read", 64, keys=1_000_000), 0.7)), slow=True),
    )),
    Section("charts", "From 1 client to 1,000", (
        "Medians, with a bar for the range. etcd is absent because its tool fixes the clients."), (
        _sweep("point-read", 1, 8, 64, 256, 1000),
        _sweep("point-write", 1, 8, 64, 256, 1000),
        _sweep("hot-key", 1, 10, 100, 1000),
    )),
)

ENTRIES: list[Entry] = [entry for section in SECTIONS for entry in section.entries]
