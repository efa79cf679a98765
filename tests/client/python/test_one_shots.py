"""The conditions and operations of `apply`."""

import asyncio
import operator

import pytest

import baton
import baton.aio
from baton import Comparison, Condition, KeyRange, Operation
from support import contents

HOLDS_IF = {
    Comparison.EQUAL: operator.eq, Comparison.NOT_EQUAL: operator.ne,
    Comparison.LESS: operator.lt, Comparison.AT_MOST: operator.le,
    Comparison.GREATER: operator.gt, Comparison.AT_LEAST: operator.ge,
}


def holds(db, condition):
    return db.apply(conditions=[condition]).succeeded


def nest(operation, depth):
    for _ in range(depth):
        operation = Operation.nested([operation])
    return operation


def test_a_one_shot_takes_one_branch(db):
    def claim():
        return db.apply(
            [Operation.add("sold", 1), Operation.put("sale/", "ada", suffix_from=0),
             Operation.put("seat", "ada"), Operation.delete("offer")],
            conditions=[Condition.absent("seat")],
            else_operations=[Operation.get("seat"), Operation.get("offer")],
        )

    won = claim()
    assert won.succeeded
    assert [(result.key, result.value) for result in won.results] == [
        (b"sold", b"1"), (b"sale/%020d" % 1, None), (b"seat", None), (b"offer", None)]
    lost = claim()
    assert not lost.succeeded
    assert [(r.key, r.value, r.version) for r in lost.results] == [
        (b"seat", b"ada", won.version), (b"offer", None, 0)]


def test_each_kind_of_condition(db):
    version = db.put("k", "0").version
    db.put("empty", "")
    for holds, fails in [
        (Condition.exists("k"), Condition.exists("no")),
        (Condition.absent("no"), Condition.absent("k")),
        (Condition.version("k", version), Condition.version("k", 0)),
        (Condition.value("empty", ""), Condition.value("no", "")),
        (Condition.counter("k", min=0, max=0), Condition.counter("k", min=1)),
    ]:
        assert db.apply(conditions=[holds]).succeeded
        assert not db.apply(conditions=[holds, fails]).succeeded


def test_each_comparison_of_each_thing_that_a_key_has(db):
    lease = db.grant_lease(3600).id
    created = db.put("k", "").version
    version = db.put("k", "5", lease=lease).version
    for test, held in [
        (Condition.version, version), (Condition.created, created), (Condition.writes, 2),
        (Condition.lease, lease), (lambda key, n, how: Condition.value(key, str(n), how), 5),
    ]:
        for how in Comparison:
            for given in (held - 1, held, held + 1):
                assert holds(db, test("k", given, how)) == HOLDS_IF[how](held, given)
    assert holds(db, Condition.lease("no", None)) and not holds(db, Condition.lease("k", None))


def test_a_condition_on_a_range_is_on_each_of_its_keys(db):
    everything = KeyRange()
    assert holds(db, Condition.absent(everything)) and not holds(db, Condition.exists(everything))
    db.apply(Operation.put(key, value) for key, value in {"p1": "1", "p2": "2", "q": "3"}.items())
    assert not holds(db, Condition.absent(everything))
    assert holds(db, Condition.counter(KeyRange(prefix="p"), max=2))
    assert not holds(db, Condition.counter(KeyRange(start="p"), max=2))
    assert holds(db, Condition.value(KeyRange(start="p2", end="q"), "2"))
    assert not holds(db, Condition.value(KeyRange(end="q"), "1", Comparison.GREATER))


def test_operations_on_ranges_see_those_before_them(db):
    db.apply(Operation.put(key, "old", ttl=3600) for key in ("a", "p1", "p2"))
    old = db.get("p1")
    done = db.apply([
        Operation.put("p3", "new"), Operation.delete("p2"), Operation.scan(prefix="p"),
        Operation.scan(end="p3", limit=1, reverse=True, keys_only=True), Operation.count(),
        Operation.clear(start="p"), Operation.scan(prefix="p"),
    ])
    _, _, scanned, last, counted, cleared, emptied = done.results
    assert [(e.key, e.value, e.version, e.expires_at, e.metadata) for e in scanned.entries] == [
        (b"p1", b"old", old.version, old.expires_at, old.metadata),
        (b"p3", b"new", done.version, None, baton.Metadata(done.version, 1))]
    assert [(entry.key, entry.value) for entry in last.entries] == [(b"p1", b"")]
    assert (scanned.key, counted.count, cleared.count, emptied.entries) == (b"", 3, 2, ())
    assert contents(db) == {"a": "old"}
    assert db.apply([Operation.clear(everything=True)]).results[0].count == 1


def test_a_put_keeps_a_value_or_a_lifetime(db):
    lease = db.grant_lease(3600).id
    db.put("k", "first")
    db.apply([Operation.put("k", keep_value=True, lease=lease)])
    assert (db.get("k").value, db.get("k").metadata.lease) == (b"first", lease)
    db.apply([Operation.put("k", "", keep_lifetime=True)])
    assert (db.get("k").value, db.get("k").metadata.lease) == (b"", lease)
    with pytest.raises(baton.ConditionFailed, match="does not exist"):
        db.apply([Operation.put("no", "v", keep_lifetime=True)])


def test_nested_results_name_the_keys_of_the_branch_that_ran(server):
    inner = Operation.nested(
        iter([Operation.get("then")]),
        conditions=[Condition.exists("k")],  # Only once the whole request has run.
        else_operations=iter([Operation.get("k"), Operation.nested([Operation.scan()])]))

    async def apply_twice():
        async with baton.aio.Client(server.address) as db:
            return [await db.apply([Operation.put("k", "v"), inner], idempotency_id=id)
                    for id in ("first", "first", "second")]

    first, repeat, second = asyncio.run(apply_twice())
    got, innermost = first.results[1].results
    assert (first.results[1].succeeded, got.key, got.value) == (False, b"k", b"v")
    assert innermost.succeeded
    assert innermost.results[0].entries == (baton.Entry(b"k", b"v", first.version),)
    assert repeat.replayed and repeat.results == first.results
    assert second.results[1].succeeded and second.results[1].results[0].key == b"then"


def test_the_deepest_nesting_comes_back(db):
    db.put("k", "v")
    result = db.apply([nest(Operation.scan(), 32)])
    for _ in range(33):
        (result,) = result.results
    assert result.entries == (db.get("k"),)


@pytest.mark.parametrize("reason", ["sold out", ""])
def test_fail_writes_nothing(db, reason):
    with pytest.raises(baton.ConditionFailed, match=f'"{reason}"'):
        db.apply([Operation.put("k", "v"), nest(Operation.fail(reason), 1)])
    assert contents(db) == {}


@pytest.mark.parametrize("kind, cause, build", [
    (TypeError, "baton.Comparison", lambda: Condition.version("k", 1, "<")),
    (TypeError, "prefix must be bytes", lambda: Condition.absent(KeyRange(prefix=None))),
    (TypeError, "baton.Operations", lambda: Operation.nested([Condition.exists("k")])),
    (baton.InvalidArgument, "either a value", lambda: Operation.put("k")),
    (baton.InvalidArgument, "either a value", lambda: Operation.put("k", "", keep_value=True)),
    (baton.InvalidArgument, "everything=True", lambda: Operation.clear(prefix="")),
    (baton.InvalidArgument, "end is empty", lambda: Operation.clear(start="b", end="")),
    (baton.OutOfRange, "limit must be from 1", lambda: Operation.scan(limit=0)),
    (baton.OutOfRange, "id must be from 1", lambda: Condition.lease("k", 0)),
    (baton.TooLarge, "32 levels", lambda: nest(Operation.get("k"), 33)),
], ids=lambda value: value if isinstance(value, str) else "")
def test_bad_input_is_refused_as_it_is_built(kind, cause, build):
    with pytest.raises(kind, match=cause):
        build()
