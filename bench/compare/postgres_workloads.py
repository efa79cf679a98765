"""baton-bench's workloads, as tables and pgbench scripts."""

from dataclasses import dataclass

YCSB_KEYS = 1_000_000


@dataclass(frozen=True)
class Workload:
    table: str                # Makes `t`.
    scripts: dict[str, int]   # With their weights.
    isolation: str = "read committed"
    keeps_table: bool = False  # It is large, and as good after a run as before.


def _table(rows: int, kind: str, value: str) -> str:
    return (f"create table t (k bigint primary key, v {kind});"
            f"insert into t select i, {value} from generate_series(1, {rows}) i;")


def zipf(count: int) -> str:
    """An expression for a rank from 1 to `count`, with the exponent 0.99.

    random_zipfian takes no exponent under 1.001, and near that it rejects about a hundred draws for
    each that it gives. This inverts the continuous distribution instead, which gives the second
    rank 2% too much and the others less than 1%.
    """
    low, high = 1.5**0.01 - 0.01, (count + 0.5)**0.01
    steps = 10**9
    return (f"greatest(1, int(pow({low!r} + {high - low!r} * random(0, {steps - 1}) / {steps}, "
            "100)))")


_TEXT = "repeat('v', 100)"
_GET = "select v from t where k = :k"
_PUT = f"update t set v = {_TEXT} where k = :k"
_ADD = "update t set v = v + 1 where k = :k"
_POINTS = _table(100_000, "text", _TEXT)


def _ycsb(*scripts: tuple[str, int]) -> Workload:
    table = _table(YCSB_KEYS, "text", _TEXT) + f"create sequence s start {YCSB_KEYS + 1};"
    # Scattered as baton-bench scatters them.
    draw = f"\\set k ({zipf(YCSB_KEYS)} - 1) * 2654435761 % {YCSB_KEYS} + 1\n"
    return Workload(table, {draw + script: weight for script, weight in scripts}, keeps_table=True)


WORKLOADS = {
    "point-read": Workload(_POINTS, {f"\\set k random(1, 100000)\n {_GET}": 1}),
    "point-write": Workload(_POINTS, {f"\\set k random(1, 100000)\n {_PUT}": 1}),
    "hot-rows": Workload(_table(100, "bigint", "0"), {
        f"\\set k random(1, 100)\n {_GET}": 1,
        f"\\set k random(1, 100)\n {_ADD}": 1}),
    "hot-key": Workload(_table(1, "bigint", "0"), {f"\\set k 1\n {_ADD}": 1}),
    "hot-key-txn": Workload(_table(1, "bigint", "0"), {"""
        begin;
        select v from t where k = 1 for update \\gset
        update t set v = :v::bigint + 1 where k = 1;
        commit""": 1}),
    # The writes go in key order, which spares it deadlocks.
    "transfer": Workload(_table(1000, "bigint", "1000"), {f"""
        \\set x {zipf(1000)}
        \\set y {zipf(1000)}
        \\set y case when :x = :y then :y % 1000 + 1 else :y end
        \\set a least(:x, :y)
        \\set b greatest(:x, :y)
        begin;
        select (select v from t where k = :a) va, (select v from t where k = :b) vb \\gset
        update t set v = :va::bigint - 1 where k = :a;
        update t set v = :vb::bigint + 1 where k = :b;
        commit""": 1}, "serializable"),
    "ssi": Workload(_table(10_000, "text", _TEXT), {"""
        \\set a random(1, 9981)
        begin read only;
        select v from t where k between :a and :a::bigint + 19;
        commit""": 1, f"""
        \\set a random(1, 9981)
        \\set b random(1, 9981)
        begin;
        select v from t where k between :a and :a::bigint + 19;
        update t set v = {_TEXT} where k between :b and :b::bigint + 19;
        commit""": 1}, "serializable"),
    "bulk-insert": Workload("create table t (c int, k bigint, v bigint, primary key (c, k));", {"""
        \\set n :n + 100
        insert into t select :client_id, i, i from generate_series(:n::int, :n::int + 99) i""": 1}),
    "ycsb-a": _ycsb((_GET, 50), (_PUT, 50)),
    "ycsb-b": _ycsb((_GET, 95), (_PUT, 5)),
    "ycsb-c": _ycsb((_GET, 100)),
    # The keys have no gaps, so a bound selects what a limit would.
    "ycsb-e": _ycsb(("\\set e :k + random(1, 100)\n"
                     "select k, v from t where k >= :k and k < :e order by k", 95),
                    (f"insert into t values (nextval('s'), {_TEXT})", 5)),
    "ycsb-f": _ycsb((_GET, 50), (f"begin;\n {_GET} for update;\n {_PUT};\n commit", 50)),
}
