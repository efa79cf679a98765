"""baton-bench's workloads, as tables and pgbench scripts."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Workload:
    tables: str
    scripts: tuple[str, ...]  # Chosen with equal odds.


def _table(rows: int, kind: str, value: str) -> str:
    return (f"create table t (k bigint primary key, v {kind});"
            f"insert into t select i, {value} from generate_series(1, {rows}) i")


_TEXT = "repeat('v', 100)"
_ADD = "update t set v = v + 1 where k = :k"

WORKLOADS = {
    "point-read": Workload(_table(100_000, "text", _TEXT), (
        "\\set k random(1, 100000)\n select v from t where k = :k",)),
    "point-write": Workload(_table(100_000, "text", _TEXT), (
        f"\\set k random(1, 100000)\n update t set v = {_TEXT} where k = :k",)),
    "hot-rows": Workload(_table(100, "bigint", "0"), (
        "\\set k random(1, 100)\n select v from t where k = :k",
        f"\\set k random(1, 100)\n {_ADD}")),
    "hot-key": Workload(_table(1, "bigint", "0"), (f"\\set k 1\n {_ADD}",)),
    "hot-key-txn": Workload(_table(1, "bigint", "0"), ("""
        begin;
        select v from t where k = 1 for update \\gset
        update t set v = :v::bigint + 1 where k = 1;
        commit""",)),
    # pgbench's Zipf starts at 1.001. The writes go in key order, which spares it deadlocks.
    "transfer": Workload(_table(1000, "bigint", "1000"), ("""
        \\set x random_zipfian(1, 1000, 1.001)
        \\set y random_zipfian(1, 1000, 1.001)
        \\set y case when :x = :y then :y % 1000 + 1 else :y end
        \\set a least(:x, :y)
        \\set b greatest(:x, :y)
        begin;
        select (select v from t where k = :a) va, (select v from t where k = :b) vb \\gset
        update t set v = :va::bigint - 1 where k = :a;
        update t set v = :vb::bigint + 1 where k = :b;
        commit""",)),
    "ssi": Workload(_table(10_000, "text", _TEXT), ("""
        \\set a random(1, 9981)
        begin read only;
        select v from t where k between :a and :a::bigint + 19;
        commit""", f"""
        \\set a random(1, 9981)
        \\set b random(1, 9981)
        begin;
        select v from t where k between :a and :a::bigint + 19;
        update t set v = {_TEXT} where k between :b and :b::bigint + 19;
        commit""")),
    "bulk-insert": Workload(
        "create table t (c int, k bigint, v bigint, primary key (c, k))",
        ("\\set n :n + 100\n"
         "insert into t select :client_id, i, i from generate_series(:n::int, :n::int + 99) i",)),
}
