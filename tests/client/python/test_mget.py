"""Reading many keys at once."""

import asyncio

import pytest

import baton
import baton.aio
from support import contents


def values(entries):
    return [entry and entry.value for entry in entries]


def test_it_gives_what_get_would_in_the_order_asked(db):
    first = db.put("a", "old").version
    db.put("a", "1")
    db.put("empty", "")
    asked = ["empty", b"absent", "a", "a"]
    assert db.mget(iter(asked)) == db.mget(asked, stale=True) == [db.get(key) for key in asked]
    assert db.mget(["a"])[0].metadata == db.get("a").metadata
    assert values(db.mget(asked, at=first)) == [None, None, b"old", b"old"]
    assert db.mget([]) == []


def test_in_a_transaction_it_sees_its_writes_and_counts_as_a_read(db):
    def body(txn):
        txn.put("own", "1")
        assert txn.mget([]) == []
        seen = txn.mget(key for key in ("own", "theirs"))
        if seen[1] is None:
            db.put("theirs", "2")
        return [entry and (entry.key, entry.value) for entry in seen]

    run = db.run(body, strict=True)
    assert (run.value, run.retries) == ([(b"own", b"1"), (b"theirs", b"2")], 1)


def test_asyncio_has_the_same(server, db):
    async def main():
        async with baton.aio.Client(server.address) as client, client.transaction() as txn:
            return await asyncio.gather(client.mget(["a", "b"]), txn.mget(["b", "a"]))

    db.put("a", "1")
    assert list(map(values, asyncio.run(main()))) == [[b"1", None], [None, b"1"]]


@pytest.mark.parametrize("keys, cause", [
    ("ab", "not one key"), (b"ab", "not one key"), (["a", 1], "bytes or str, not int")])
def test_bad_keys_are_refused_and_doom_a_transaction(db, keys, cause):
    with pytest.raises(TypeError, match=cause):
        db.mget(keys)
    with pytest.raises(baton.Aborted), db.transaction() as txn:
        txn.put("half", "")
        with pytest.raises(TypeError, match=cause):
            txn.mget(keys)
    assert contents(db) == {}
