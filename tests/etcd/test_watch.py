"""Progress, fragments and the bounds of watches. test_differential.py compares their events."""

import queue
import threading
import time

import pytest

from api import EVERYTHING, changes, delete, events_in, pb, prefix, put
from servers import LONG
from support import MIB
from users import fill


def test_creations_are_acknowledged_in_order_and_before_their_events(db):
    revision = db.write(b"a")
    stream = db.watches()
    for n in range(60):
        stream.send(create_request={"key": b"a", "start_revision": revision * (n % 2)})
    created, notified = [], []
    while len(created) < 60 or len(notified) < 30:
        response = stream.receive()
        if response.created:
            assert not response.events
            created.append(response.watch_id)
        else:
            assert response.watch_id in created
            notified.append(response.watch_id)
    assert (created, sorted(notified)) == (list(range(60)), list(range(1, 60, 2)))


def test_numbering_passes_over_chosen_ids(db):
    stream = db.watches()
    ids = [stream.create(key=b"a", watch_id=chosen).watch_id for chosen in (1, 0, 0, 7, 0)]
    assert ids == [1, 0, 2, 7, 3]


def test_a_cancelled_watch_is_silent_and_frees_its_id(db):
    stream = db.watch(key=b"a", watch_id=5)
    stream.send(cancel_request={"watch_id": 404})  # Which gets no answer.
    stream.send(cancel_request={"watch_id": 5})
    answer = stream.receive()
    assert (answer.watch_id, answer.canceled) == (5, True)
    assert stream.create(key=b"b", watch_id=5).watch_id == 5
    db.write(b"a")
    revision = db.write(b"b")
    assert changes(events_in(stream.drain()[0])) == [(b"b", b"", revision)]


def test_a_stream_outlives_its_last_request(db):
    stream = db.watch(key=b"a")
    stream.finish()
    for _ in range(3):
        revision = db.write(b"a")
        assert changes(stream.events(1)) == [(b"a", b"", revision)]


def test_a_watch_without_a_start_has_all_that_follows_its_acknowledgement(server, db, threads):
    done = threading.Event()

    def write(client):
        revisions = []
        while not done.is_set():
            revisions.append(client.write(b"a"))
        return revisions

    writers = [threads.submit(write, server.connect()) for _ in range(2)]
    starts = []
    try:
        for _ in range(40):
            stream = db.watches()
            starts.append((stream.create(key=b"a").header.revision,
                           stream.receive().events[0].kv.mod_revision))
            stream.close()
    finally:
        done.set()
    revisions = [revision for writer in writers for revision in writer.result()]
    for acknowledged, first in starts:
        assert first == min(revision for revision in revisions if revision > acknowledged)


def test_a_replay_joins_the_present_without_a_seam(server, db, threads):
    past = [db.write(b"a") for _ in range(100)]
    writing = threads.submit(lambda client: [client.write(b"a") for _ in range(200)],
                             server.connect())
    streams = [db.watch(key=b"a", start_revision=past[0]) for _ in range(4)]
    for stream in streams:
        assert [event.kv.mod_revision for event in stream.events(300)] == past + writing.result()


@pytest.mark.baton_only
def test_a_start_in_the_future_holds_back_events_and_progress(db):
    first, second = db.write(b"a"), db.write(b"a")
    start = second + 20 * (second - first)
    stream = db.watch(key=b"a", start_revision=start)
    stream.ask_progress()
    while (revision := db.write(b"a")) < start:
        pass
    while not (response := stream.receive()).events:
        assert response.header.revision >= start
        assert response.header.revision < revision, "progress has overtaken an event"
    assert changes(response.events) == [(b"a", b"", revision)]


def test_progress_reaches_each_header_whichever_keys_changed(db):
    stream = db.watch(key=b"quiet")
    lease = db.grant()
    for change in [lambda: db.Range(key=b"a"), lambda: db.Put(key=b"a", lease=lease),
                   lambda: db.LeaseGrant(TTL=3600), lambda: db.LeaseRevoke(ID=lease),
                   lambda: db.Compact(revision=db.revision()), db.Status] + 50 * [
                   lambda: db.Put(key=b"b")]:
        shown = change().header.revision
        responses, progress = stream.drain()
        assert not responses and shown <= progress <= db.revision()


def test_progress_waits_for_every_watch_to_catch_up(db):
    keys = fill(db, b"k/", 3000, bytes(1000))
    stream = db.watch(key=b"quiet")
    stream.send(create_request={**prefix(b"k/"), "start_revision": 1})
    responses, progress = stream.drain()
    assert [event.kv.key for event in events_in(responses)] == keys
    assert progress >= responses[-1].events[-1].kv.mod_revision


def test_progress_never_overtakes_an_event(server, db, threads):
    stream = db.watch(**EVERYTHING)
    writers = [threads.submit(lambda client, key: [client.write(key) for _ in range(100)],
                              server.connect(), b"%d" % n) for n in range(4)]
    seen, promised, finished = [], 0, False
    while not finished:
        finished = all(writer.done() for writer in writers)
        responses, progress = stream.drain()
        revisions = [event.kv.mod_revision for event in events_in(responses)]
        assert all(promised < revision <= progress for revision in revisions)
        seen, promised = seen + revisions, progress
    assert seen == sorted(revision for writer in writers for revision in writer.result())


def test_notifications_come_only_to_the_watch_that_asked(db):
    stream = db.watch(key=b"quiet")
    assert stream.create(key=b"quiet", progress_notify=True, watch_id=7).created
    revision, progress = db.write(b"other"), 0
    while progress < revision:
        response = stream.receive()
        assert response == pb.WatchResponse(header=response.header, watch_id=7)
        progress = response.header.revision


@pytest.mark.parametrize("replayed", [False, True])
def test_only_fragments_split_a_revision(db, replayed):
    keys = [b"%d" % n for n in range(6)]
    start = max(db.write(key, bytes(MIB)) for key in keys) + 1
    stream = db.watches()

    def create():
        for fragment in (False, True, True):
            stream.send(create_request={**EVERYTHING, "prev_kv": True, "fragment": fragment,
                                        "start_revision": start * replayed})

    if not replayed:
        create()
        assert len(stream.drain()[0]) == 3
    db.DeleteRange(**EVERYTHING)
    if replayed:
        create()
    responses = [response for response in stream.drain()[0] if not response.created]
    for watch_id in range(3):
        places = [n for n, response in enumerate(responses) if response.watch_id == watch_id]
        parts = responses[places[0]:places[-1] + 1]
        assert len(parts) == len(places) and (len(parts) > 1) == (watch_id > 0)
        assert [part.fragment for part in parts] == [True] * (len(parts) - 1) + [False]
        assert [(event.kv.key, len(event.prev_kv.value)) for event in events_in(parts)] == [
            (key, MIB) for key in keys]
        assert watch_id == 0 or max(part.ByteSize() for part in parts) < 4 * MIB


def test_a_revision_with_many_events_is_one_response(db):
    keys = fill(db, b"k/", 12000)
    live = db.watch(**EVERYTHING)
    revision = db.DeleteRange(**EVERYTHING).header.revision
    for stream in (live, db.watch(**EVERYTHING, start_revision=revision)):
        assert changes(stream.receive().events) == [(key, None, revision) for key in keys]


@pytest.mark.baton_only
def test_a_replay_from_the_compacted_revision_has_its_previous_values(server, db):
    db.Txn(success=[put(b"changed", b"1"), put(b"deleted", b"2")])
    before = db.Range(**EVERYTHING).kvs
    bound = db.Txn(success=[put(b"new"), delete(b"deleted"), put(b"changed")]).header.revision
    db.write(b"z")
    db.Compact(revision=bound, physical=True)
    for _ in ("before a restart", "and after it"):
        db = server.connect()
        events = db.watch(key=b"a", range_end=b"z", start_revision=bound, prev_kv=True).events(3)
        assert changes(events) == [(b"changed", b"", bound), (b"deleted", None, bound),
                                   (b"new", b"", bound)]
        assert [event.prev_kv for event in events if event.HasField("prev_kv")] == list(before)
        server.kill()
        server.start()


def test_a_compaction_spares_a_watch_that_has_caught_up(db):
    stream = db.watch(key=b"quiet")
    db.write(b"other")
    db.Compact(revision=db.write(b"other"), physical=True)
    revision = db.write(b"quiet")
    assert changes(stream.events(1)) == [(b"quiet", b"", revision)]


@pytest.mark.flags("--max-memory", "256MiB")
def test_a_client_that_reads_late_misses_nothing(server, db):
    request = pb.WatchRequest(create_request={"key": b"a"})
    responses = server.connect().open("Watch", iter([request]))
    assert next(responses).created
    revisions, seen = [db.write(b"a", bytes(MIB // 4)) for _ in range(160)], []
    while len(seen) < len(revisions):
        response = next(responses)
        assert not response.canceled
        seen += [event.kv.mod_revision for event in response.events]
    assert seen == revisions


@pytest.mark.baton_only
def test_a_client_that_cannot_keep_up_can_still_cancel(server, db):
    requests = queue.SimpleQueue()
    slow = server.connect(options=[("grpc.http2.bdp_probe", 0)])
    responses = slow.open("Watch", iter(requests.get, None))
    for _ in range(1000):
        requests.put(pb.WatchRequest(create_request={"key": b"a"}))
        assert next(responses).created
    cancelled = 0
    for n in range(20_000):
        if n % 250 == 0:
            db.write(b"a", bytes(1024))
        if n in (1000, 1001):
            requests.put(pb.WatchRequest(cancel_request={"watch_id": n - 1000}))
        cancelled += next(responses).canceled
        if cancelled == 2:
            break
    requests.put(None)
    assert cancelled == 2


@pytest.mark.skipif(not LONG, reason="it has to wait for five pings")
def test_a_client_may_ping_every_five_seconds(server, db):
    options = [("grpc.keepalive_time_ms", 5100), ("grpc.http2.max_pings_without_data", 0)]
    stream = server.connect(options=options).watch(key=b"a")
    time.sleep(27)
    revision = db.write(b"a")
    assert changes(stream.events(1)) == [(b"a", b"", revision)]
