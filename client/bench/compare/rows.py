"""What is compared with what, and the ratio that Baton aims for."""

from collections.abc import Callable
from dataclasses import dataclass

from probes import Baton, Figures, Postgres, Valkey, baton_size, rocksdb, valkey_size

Probe = Callable[[float], Figures]


@dataclass(frozen=True)
class Row:
    name: str
    ours: Probe
    peer_name: str
    peer: Probe
    target: str
    figure: str = "rate"
    notes: tuple[str, ...] = ()  # Further figures of ours to show.
    length: int = 1              # In multiples of the usual run.


def _shared(workload: str, clients: int, more: str = "", flags: str = "") -> Baton:
    return Baton(f"{workload} --clients {clients} {more}".strip(), flags)


def _postgres(workload: str, clients: int, target: str, *notes: str, length: int = 1) -> Row:
    isolation = "serializable" if workload in ("ssi", "transfer") else "read committed"
    return Row(f"{workload} {clients}", _shared(workload, clients), "PostgreSQL",
               Postgres(workload, clients, isolation), target, notes=notes, length=length)


def _unshared(workload: str, clients: int, target: str) -> Row:
    return Row(f"{workload} {clients}, a connection each",
               _shared(workload, clients, f"--connections {clients}"), "PostgreSQL",
               Postgres(workload, clients), target)


def _beside(workload: str, clients: int, what: str, more: str, figure: str = "rate",
            target: str = "0.95", length: int = 1) -> Row:
    return Row(f"{workload} {clients}, {what}", _shared(workload, clients, more), "without",
               _shared(workload, clients), target, figure, length=length)


_RETRIES = "retries a commit"
_TAIL = "p99 / p50"
_LONG_TRANSFER = "--accounts-per-transfer 3 --for-update --think-trips 2"
_RESTART = "restart with 5,000,000 keys"

ROWS = [
    _postgres("point-read", 64, "20"),
    Row("point-read 64", _shared("point-read", 64), "Valkey", Valkey("get"), "0.6"),
    _postgres("point-write", 64, "12"),
    Row("point-write 64", _shared("point-write", 64), "Valkey", Valkey("set"), "1.2"),
    Row("hot-key 64", _shared("hot-key", 64), "Valkey", Valkey("incr"), "1.2"),
    _postgres("hot-key", 100, "100", _RETRIES, _TAIL),
    Row("hot-key 1000", _shared("hot-key", 1000), "at 100", _shared("hot-key", 100), "1",
        notes=(_RETRIES, _TAIL)),
    _postgres("hot-rows", 10, "3", _RETRIES),
    _postgres("hot-rows", 100, "15", _RETRIES),
    _postgres("hot-rows", 1000, "30", _RETRIES),
    _postgres("hot-key-txn", 100, "6", _RETRIES),
    Row("hot-key-txn 1000", _shared("hot-key-txn", 1000), "at 100", _shared("hot-key-txn", 100),
        "0.9", notes=(_RETRIES,)),
    _postgres("transfer", 100, "10", _RETRIES, "retries_max"),
    Row("long transfer 100, contention",
        _shared("transfer", 100, _LONG_TRANSFER, "--grant-order=contention"), "fifo",
        _shared("transfer", 100, _LONG_TRANSFER, "--grant-order=fifo"), "", notes=(_RETRIES,)),
    _postgres("ssi", 32, "8", "conservative_conflicts a commit"),
    _postgres("ssi", 256, "20", "conservative_conflicts a commit"),
    *(Row(f"ssi {clients}", _shared("ssi", clients), "at snapshot",
          _shared("ssi", clients, "--isolation snapshot"), "0.85") for clients in (32, 256)),
    _postgres("bulk-insert", 32, "1.5", "checkpoints", "tier lag MiB", length=15),
    *(_beside(workload, clients, "open snapshot", "--open-snapshot", figure, target, length=15)
      for workload, clients in (("hot-rows", 50), ("point-write", 64), ("storm", 85))
      for figure, target in (("rate", "0.95"), ("resident MiB", ""), ("switches a commit", "≤ 1"))),
    _beside("point-write", 64, "1,000 idle watchers", "--watchers 1000"),
    Row("point-write 64, checkpoints", _shared("point-write", 64, flags="--checkpoint-interval=1s"),
        "without", _shared("point-write", 64), "≤ 2", "p99_us", ("checkpoints",)),
    _unshared("point-read", 1, "0.8"),
    _unshared("point-read", 64, "1.4"),
    _unshared("point-write", 1, "1"),
    _unshared("point-write", 64, "2"),
    Row("read-modify-write, embedded", Baton("read-modify-write --embedded --clients 1"),
        "RocksDB", rocksdb, "10"),
    Row("point-read, embedded, two threads", Baton("point-read --embedded --threads 2"),
        "one thread", Baton("point-read --embedded --threads 1"), "1.8"),
    Row(_RESTART, baton_size, "Valkey", valkey_size, "1"),
    Row("5,000,000 keys", baton_size, "Valkey", valkey_size, "≤ 1.5", "bytes a key",
        ("bytes a key after a restart",)),
]
