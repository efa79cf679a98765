"""Tuple keys, keys that end in a version, and what keys take by prefix."""

import json
import random
from contextlib import suppress
from datetime import datetime, timedelta, timezone

import pytest

import baton
from baton import Operation, keys
from support import ROOT

VECTORS = json.loads((ROOT / "tests/client/tuple_keys.json").read_text(encoding="utf-8"))
EPOCH = datetime.fromtimestamp(0, timezone.utc)


def time_at(micros):
    return EPOCH + timedelta(microseconds=int(micros))


def test_the_shared_vectors():
    kinds = {"string": str, "integer": int, "micros": time_at}
    packed = []
    for vector in VECTORS["keys_in_order"]:
        fields = tuple(kinds[kind](text) for field in vector["fields"]
                       for kind, text in field.items())
        packed.append(keys.pack(*fields))
        assert packed[-1] == vector["key"].encode()
        assert keys.unpack(packed[-1]) == keys.unpack(vector["key"]) == fields
    assert packed == sorted(set(packed))


@pytest.mark.parametrize("key", VECTORS["not_tuples"])
def test_other_keys_are_refused(key):
    with pytest.raises(baton.InvalidArgument, match="is not a tuple key: field"):
        keys.unpack(key)


def random_tuple(rng):
    def field():
        size = 2**rng.randrange(64)
        return rng.choice([
            bytes(rng.choices(b"\0 ()*+/0A\xc3\xa9\xff", k=rng.randrange(4))),
            rng.randrange(-size, size),
            time_at(rng.randrange(-size, size) // 256),
        ])

    return tuple(field() for _ in range(rng.randint(1, 4)))


def test_keys_sort_as_their_tuples_do():
    def order(fields):
        return [([bytes, int, datetime].index(type(field)), field) for field in fields]

    rng = random.Random(1)
    tuples = sorted({random_tuple(rng) for _ in range(5000)}, key=order)
    packed = [keys.pack(*fields) for fields in tuples]
    assert packed == sorted(set(packed))
    for fields, key in zip(tuples, packed):
        assert keys.pack(*keys.unpack(key)) == key
        assert len(fields) == 1 or key.startswith(keys.prefix(*fields[:-1]))


def test_unpack_accepts_only_what_pack_gives():
    rng = random.Random(2)
    for _ in range(5000):
        key = bytearray(keys.pack(*random_tuple(rng)))
        place = rng.randrange(len(key))
        key[place:place + rng.randrange(2)] = rng.choices(b"\n()*-/029Aa@_", k=rng.randrange(2))
        with suppress(baton.InvalidArgument):
            assert keys.pack(*keys.unpack(key)) == key


def test_a_time_is_written_in_utc_and_bytes_come_back_as_text():
    noon = datetime(2031, 1, 2, 12, tzinfo=timezone(timedelta(hours=2)))
    assert keys.pack(noon) == b"@2031-01-02T10:00:00.000000Z"
    assert keys.unpack(keys.pack(b"\xff", "é".encode())) == ("\udcff", "é")


@pytest.mark.parametrize("kind, cause, call", [
    (TypeError, "not bool", lambda: keys.pack(True)),
    (TypeError, "not float", lambda: keys.pack(1.0)),
    (TypeError, "not tuple", lambda: keys.pack(("a", 1))),
    (TypeError, "key must be bytes or str", lambda: keys.unpack(None)),
    (baton.InvalidArgument, "at least one field", keys.pack),
    (baton.InvalidArgument, "at least one field", keys.prefix),
    (baton.InvalidArgument, "without a time zone", lambda: keys.pack(datetime(2031, 1, 2))),
    (baton.InvalidArgument, "UTF-8", lambda: keys.pack("\ud800")),
    (baton.InvalidArgument, "field 2 is empty", lambda: keys.unpack(keys.prefix("a"))),
    (baton.InvalidArgument, "field 1 lacks its closing", lambda: keys.unpack("(a/b")),
    (baton.OutOfRange, "integer field", lambda: keys.pack(2**63)),
    (baton.OutOfRange, "years 1 to 9999",
     lambda: keys.pack(datetime.min.replace(tzinfo=timezone(timedelta(hours=1))))),
])
def test_bad_fields_are_refused_with_their_cause(kind, cause, call):
    with pytest.raises(kind, match=cause):
        call()


def test_every_kind_of_put_can_append_its_version(db):
    def append_twice(txn):
        for value in "bc":
            txn.put(log, value, append_version=True)
        assert txn.count(prefix=log) == 1

    log = keys.prefix("log")
    alone = db.put(log, "a", append_version=True).version
    within = db.run(append_twice).version
    applied = db.apply([Operation.put(log, "d", append_version=True)])
    assert applied.results[0].key == keys.pack("log", applied.version)
    assert [(keys.unpack(entry.key), entry.value) for entry in db.scan(prefix=log)] == [
        (("log", alone), b"a"), (("log", within), b"b"), (("log", within, 1), b"c"),
        (("log", applied.version), b"d")]
    with pytest.raises(baton.InvalidArgument):
        db.put(log, "", append_version=True, if_absent=True)


def test_a_suffix_is_an_integer_field(db):
    applied = db.apply([Operation.add("last", 7),
                        Operation.put(keys.prefix("order"), "", suffix_from=0)])
    assert keys.unpack(applied.results[1].key) == ("order", 7)


def test_usage_goes_by_prefix(db):
    def listed(**options):
        return [(part.prefix, part.keys, part.bytes) for part in db.usage(**options).prefixes]

    assert db.usage() == baton.Usage((), baton.PrefixUsage(b"", 0, 0, 0))
    db.apply(Operation.put(key, "12345") for key in ("a/x/1", "a/x/2", "a/y/1", "b/1", "plain"))
    assert listed() == [(b"", 1, 10), (b"a/", 3, 30), (b"b/", 1, 8)]
    assert listed(prefix="a/") == [(b"a/x/", 2, 20), (b"a/y/", 1, 10)]
    assert listed(start="a/x/2", end="c", depth=2) == [
        (b"a/x/", 1, 10), (b"a/y/", 1, 10), (b"b/", 1, 8)]
    assert all(part.memory_bytes > part.bytes for part in db.usage().prefixes)
    with pytest.raises(baton.OutOfRange, match="depth must be from 1"):
        db.usage(depth=0)


def test_usage_sums_up_what_it_cannot_list(db):
    with db.transaction() as txn:
        for number in range(10_005):
            txn.put(f"{number}/k", "")
    usage = db.usage()
    assert (len(usage.prefixes), usage.unlisted.keys) == (10_000, 5)
