"""Ranges, transactions and compaction, where test_differential.py does not reach."""

import pytest

from api import (COMPACTED, DUPLICATE_KEY, EVERYTHING, FUTURE, TOO_LARGE, TOO_MANY_OPERATIONS, Code,
                 changes, delete, get, nested, pb, prefix, put, refused, unchanged)
from support import MIB
from users import fill, increment


def test_an_empty_store_can_be_read_at_revision_one(db):
    assert db.revision() == db.revision(revision=1) >= 1
    with refused(*FUTURE):
        db.revision(revision=db.revision() + 1)


def test_a_request_that_changes_nothing_takes_no_revision(db):
    revision = db.write(b"a")
    for response in [db.DeleteRange(key=b"b"), db.DeleteRange(**prefix(b"b")), db.Txn(),
                     db.Txn(compare=[unchanged(b"a", 0)], success=[put(b"a")], failure=[get(b"a")]),
                     db.Txn(success=[delete(b"b"), nested(failure=[put(b"a")])]),
                     db.Range(key=b"a")]:
        assert response.header.revision == revision


def test_the_next_revision_is_in_the_future(db):
    revision = db.write(b"a")
    with refused(*FUTURE):
        db.Range(key=b"a", revision=revision + 1)
    with refused(*FUTURE):
        db.Txn(success=[put(b"b"), get(b"a", revision=revision + 1)])
    with refused(*FUTURE):
        db.Compact(revision=revision + 1)
    assert db.contents() == {b"a": b""}


def test_every_number_between_two_commits_reads_the_first(db):
    first, second = db.write(b"a", b"1"), db.write(b"a", b"2")
    for revision in range(first, second)[-200:]:
        assert db.read(b"a", revision=revision).mod_revision == first
    db.Compact(revision=second - 1)
    assert db.read(b"a", revision=second - 1).value == b"1"
    with refused(*COMPACTED):
        db.read(b"a", revision=second - 2)


@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_a_restart_keeps_the_past_and_its_bound(server, db, ending):
    revisions = [db.write(b"a", b"%d" % n) for n in range(4)]
    last = db.DeleteRange(key=b"a").header.revision
    bound = revisions[2]
    db.Compact(revision=bound, physical=True)
    db.channel.close()
    getattr(server, ending)()
    server.start()

    db = server.connect()
    assert db.revision() >= last
    assert db.read(b"a", revision=bound) == pb.KeyValue(
        key=b"a", value=b"2", create_revision=revisions[0], mod_revision=bound, version=3)
    with refused(*COMPACTED):
        db.read(b"a", revision=bound - 1)
    with refused(*COMPACTED):
        db.Compact(revision=bound)
    assert changes(db.watch(key=b"a", start_revision=bound).events(3)) == [
        (b"a", b"2", bound), (b"a", b"3", revisions[3]), (b"a", None, last)]
    assert db.watch(key=b"a", start_revision=bound - 1).receive().compact_revision == bound
    assert db.write(b"a") > last


@pytest.mark.baton_only
@pytest.mark.flags("--checkpoint-after", "1MiB")
def test_checkpoints_drop_none_of_the_past(server, db):
    revisions = [db.write(b"a", bytes([n]) * (MIB // 4)) for n in range(40)]
    server.stop()
    server.start()
    db = server.connect()
    assert [db.read(b"a", revision=revision).value[0] for revision in revisions] == list(range(40))
    assert db.contents(revision=1) == {}


def test_pages_count_what_is_left_of_their_snapshot(db):
    keys = fill(db, b"pods/", 2500)
    db.write(b"pods0")
    listed, start, revision = [], b"pods/", 0
    while len(listed) < len(keys):
        page = db.Range(key=start, range_end=b"pods0", limit=300, revision=revision)
        assert page.count == len(keys) - len(listed)
        listed += [kv.key for kv in page.kvs]
        assert page.more == (len(listed) < len(keys))
        start, revision = listed[-1] + b"\0", revision or page.header.revision
        db.Txn(success=[delete(keys[-len(listed)]), put(keys[-1] + b"/%d" % len(listed)),
                        put(keys[-1] + b"/%d/too" % len(listed))])
    assert listed == keys


def test_a_count_follows_each_write(db):
    keys = fill(db, b"pods/", 2500)
    for n in range(1, 6):
        db.DeleteRange(key=keys[400 * n])
        assert db.Range(**prefix(b"pods/"), limit=1).count == 2500 - n
        assert db.Range(**prefix(b"pods/"), count_only=True).count == 2500 - n


def test_a_long_range_is_filtered_and_sorted_before_its_limit(db):
    keys = fill(db, b"k/", 2500)
    revisions = [db.write(key, b"new") for key in (keys[2400], keys[7], keys[1300])]
    newest = db.Range(**prefix(b"k/"), sort_order="DESCEND", sort_target="MOD", limit=2)
    assert ([kv.key for kv in newest.kvs], newest.more, newest.count) == (
        [keys[1300], keys[7]], True, 2500)
    changed = db.Range(**prefix(b"k/"), min_mod_revision=revisions[0], limit=3)
    assert ([kv.key for kv in changed.kvs], changed.more, changed.count) == (
        [keys[7], keys[1300], keys[2400]], False, 2500)
    assert not db.Txn(compare=[dict(**prefix(b"k/"), target="VERSION", version=1)]).succeeded


@pytest.mark.baton_only
def test_a_sort_target_without_an_order_also_sorts_before_the_limit(db):
    for key in (b"c", b"b", b"a"):
        db.write(key)
    assert db.read(**EVERYTHING, sort_target="CREATE", limit=1).key == b"c"


@pytest.mark.baton_only
@pytest.mark.parametrize("option", ["sort_order", "sort_target"])
def test_an_unknown_sort_option_is_refused(db, option):
    with refused(Code.INVALID_ARGUMENT, "etcdserver: invalid sort option"):
        db.Range(key=b"a", **{option: 9})
    with refused(Code.INVALID_ARGUMENT, "etcdserver: invalid sort option"):
        db.Txn(failure=[get(b"a", **{option: -1})])


def test_a_large_response_is_whole(db):
    values = {b"%02d" % n: bytes([n]) * MIB for n in range(20)}
    revision = max(db.write(key, value) for key, value in values.items())

    def is_whole(kvs):  # pytest would take long to show a difference.
        return {kv.key: kv.value for kv in kvs} == values

    assert is_whole(db.Range(**EVERYTHING).kvs)
    assert is_whole(db.Txn(success=[put(b"z"), get(b"0", range_end=b"9")])
                    .responses[1].response_range.kvs)
    assert is_whole(db.DeleteRange(key=b"0", range_end=b"9", prev_kv=True).prev_kvs)
    assert is_whole(db.Range(**EVERYTHING, revision=revision).kvs)


def test_a_request_may_have_one_and_a_half_mebibytes(db):
    db.write(b"a", bytes(3 * MIB // 2 - 100))
    with refused(*TOO_LARGE):
        db.Txn(success=[put(b"b", bytes(MIB)), put(b"c", bytes(MIB // 2))])
    assert list(db.contents(keys_only=True)) == [b"a"]


def test_a_branch_may_have_128_operations(db):
    puts = [put(b"%d" % n) for n in range(129)]
    with refused(*TOO_MANY_OPERATIONS):
        db.Txn(success=puts)
    db.Txn(compare=[unchanged(b"a", 0)] * 128, success=puts[:128], failure=puts[1:])
    assert len(db.contents()) == 128


@pytest.mark.baton_only
def test_transactions_nest_32_deep(db):
    def nest(depth):
        return nested(success=[nest(depth - 1)]) if depth else put(b"a")

    with refused(Code.INVALID_ARGUMENT):
        db.Txn(success=[nest(33)])
    assert db.contents() == {}
    db.Txn(success=[nest(31)])
    assert db.contents() == {b"a": b""}


@pytest.mark.baton_only
def test_duplicates_that_etcd_overlooks_are_refused(db):
    with refused(*DUPLICATE_KEY):
        db.Txn(success=[put(b"b"), delete(b"a", range_end=b"\0")])
    with refused(*DUPLICATE_KEY):
        db.Txn(success=[nested(success=[put(b"b")]), nested(success=[delete(b"b")])])


def test_contended_swaps_lose_no_update(server, db, threads):
    watch = db.watch(key=b"n")
    clients = [server.connect() for _ in range(8)]
    list(threads.map(lambda client: [increment(client, b"n") for _ in range(25)], clients))
    assert [(int(event.kv.value), event.kv.version) for event in watch.events(200)] == [
        (n, n) for n in range(1, 201)]


def test_ranged_compares_admit_one_of_many(server, db, threads):
    def claim(client, seat, guest):
        return client.Txn(compare=[dict(**prefix(seat), target="CREATE", create_revision=0)],
                          success=[put(seat + guest)]).succeeded

    def claim_all(guest):
        client = server.connect()
        return sum(claim(client, b"seat/%d/" % n, b"%d" % guest) for n in range(60))

    assert sum(threads.map(claim_all, range(8))) == len(db.contents()) == 60


def test_ranges_in_contended_transactions_are_as_of_their_commits(server, threads):
    def append(writer):
        client, count = server.connect(), get(**EVERYTHING, count_only=True)
        return [client.Txn(success=[put(b"%d/%d" % (writer, n)), count]) for n in range(40)]

    counts = sorted((response.header.revision, response.responses[1].response_range.count)
                    for responses in threads.map(append, range(8)) for response in responses)
    assert [count for _, count in counts] == list(range(1, 321))
