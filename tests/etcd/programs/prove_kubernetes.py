"""A real kube-apiserver and kube-controller-manager keep their state in Baton."""

import itertools
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace
from urllib.error import HTTPError

import pytest

from kube import Refused, Watch, api_server, controller_manager, name, revision
from processes import fetch, grown_store, new_store, reserve, running, until
from support import SERVER

EVENT_SECONDS = 10
HURRIED = ("--etcd-compaction-interval=15s", f"--event-ttl={EVENT_SECONDS}s",
           "--lease-reuse-duration-seconds=1")
CONSISTENT_READS = "apiserver_watch_cache_consistent_read_total"


@pytest.fixture(scope="module", params=["cached", "uncached"])
def plane(request, tmp_path_factory):
    directory, cached = tmp_path_factory.mktemp(request.param), request.param == "cached"
    with (new_store(directory) as store,
          api_server(directory, store.servers, f"--watch-cache={cached}", *HURRIED) as api,
          controller_manager(directory, api) as manager):
        until(lambda: api.get("/api/v1/namespaces/default/serviceaccounts/default"))
        yield SimpleNamespace(store=store, api=api, manager=manager, cached=cached)
        # A consistent list falls back if the store does not report a watch's progress in time.
        assert api.metric(CONSISTENT_READS, 'fallback="true"') == 0
        assert (api.metric(CONSISTENT_READS, 'fallback="false"', 'success="true"') > 0) == cached


def refusal(call, *arguments, **options):
    """The HTTP status with which the call fails, if it does."""
    try:
        call(*arguments, **options)
    except Refused as error:
        return error.code


def create_event(api, space, called):
    return api.create(f"{space}/events", called, reason="Tried",
                      involvedObject={"kind": "Pod", "namespace": space.split("/")[-1]})


def is_compacted(store, at):
    try:
        fetch(store.leader(), "/v3/kv/range", {"key": "AA==", "revision": at})
    except HTTPError as error:
        return b"required revision has been compacted" in error.read()


def test_stale_writes_conflict(plane):
    api = plane.api
    maps = api.namespace("conflicts") + "/configmaps"
    first = api.create(maps, "one", data={"n": "1"})
    assert refusal(api.create, maps, "one") == 409
    second = api.update(maps, first, data={"n": "2"})
    assert revision(second) > revision(first)
    assert refusal(api.update, maps, first, data={"n": "3"}) == 409
    stale = {"preconditions": {"resourceVersion": str(revision(first))}}
    assert refusal(api.text, "DELETE", f"{maps}/one", stale) == 409
    assert api.get(f"{maps}/one") == second
    api.delete(maps, "one")
    assert refusal(api.get, f"{maps}/one") == 404


def test_pages_show_one_moment(plane):
    api = plane.api
    secrets = api.namespace("pages") + "/secrets"
    made = [api.create(secrets, f"s{number:03}") for number in range(100)]
    pages = [api.get(secrets, limit=30)]
    api.delete(secrets, "s050")
    api.update(secrets, made[70], stringData={"changed": "yes"})
    api.create(secrets, "s100")
    while token := pages[-1]["metadata"].get("continue"):
        pages.append(api.get(secrets, limit=30, **{"continue": token}))
    assert [page["metadata"].get("remainingItemCount") for page in pages] == [70, 40, 10, None]
    assert {revision(page) for page in pages} == {revision(pages[0])}
    assert ([item["metadata"] for page in pages for item in page["items"]]
            == [secret["metadata"] for secret in made])


def test_a_list_may_exceed_grpcs_usual_limit(plane):
    secrets = plane.api.namespace("large") + "/secrets"
    for number in range(6):
        plane.api.create(secrets, f"s{number}", data={"blob": "abcd" * 300_000})
    items = plane.api.get(secrets)["items"]
    assert [len(item["data"]["blob"]) for item in items] == [1_200_000] * 6


def test_a_streaming_list_ends_with_a_bookmark(plane):
    api = plane.api
    secrets = api.namespace("streams") + "/secrets"
    api.create(secrets, "before")
    elsewhere = api.create("/api/v1/namespaces/streams/configmaps", "elsewhere")
    with Watch(api, secrets, sendInitialEvents="true", allowWatchBookmarks="true",
               resourceVersionMatch="NotOlderThan") as watch:
        assert revision(watch.wait("BOOKMARK")) >= revision(elsewhere)
        api.create(secrets, "after")
        watch.wait("ADDED", "after")
    assert [kind for kind, _ in watch.events[:2]] == ["ADDED", "BOOKMARK"]


def test_watches_miss_nothing_while_leaders_are_killed(plane):
    api = plane.api
    secrets = api.namespace("failover") + "/secrets"
    start = revision(api.get(secrets))
    api.create(secrets, "counter")
    counts, added, deleted, lists = [], [], [], []  # What was acknowledged.
    numbers, done = itertools.count(), threading.Event()

    def count_of(counter):
        return int(counter["metadata"].get("labels", {}).get("count", 0))

    def increment():
        counter = api.get(f"{secrets}/counter")
        counter["metadata"]["labels"] = {"count": str(count_of(counter) + 1)}
        counts.append(api.update(secrets, counter))

    def come_and_go():
        added.append(api.create(secrets, f"s{next(numbers)}"))
        api.delete(secrets, name(added[-1]))
        deleted.append(name(added[-1]))

    def list_consistently():
        # A write to another kind leaves the cache of secrets behind until it hears of progress.
        floor = revision(api.create("/api/v1/namespaces/failover/configmaps", f"m{next(numbers)}"))
        lists.append(api.get(secrets))
        assert revision(lists[-1]) >= floor

    def repeat(step):
        while not done.wait(0.02):
            try:
                step()
            except Refused as error:  # A write that was under way may or may not have happened.
                assert error.code == 409 or error.code >= 500, error

    def await_progress():
        before = [(results, len(results)) for results in (counts, deleted, lists)]
        until(lambda: any(loop.done() and loop.result() for loop in loops)
              or all(len(results) >= length + 10 for results, length in before))

    with (Watch(api, secrets, resourceVersion=start) as first,
          Watch(api, secrets, resourceVersion=start) as second, ThreadPoolExecutor(4) as pool):
        loops = [pool.submit(repeat, step)
                 for step in (increment, increment, come_and_go, list_consistently)]
        try:
            for _ in range(3):
                await_progress()
                with plane.store.leader_killed():
                    await_progress()
        finally:
            done.set()
        for loop in loops:
            loop.result()
        api.create(secrets, "end")
        first.wait("ADDED", "end")
        second.wait("ADDED", "end")

    events = first.events
    assert events == second.events
    revisions = [revision(thing) for _, thing in events]
    assert revisions == sorted(set(revisions))
    seen = [count_of(thing) for _, thing in events if name(thing) == "counter"]
    assert seen == list(range(count_of(api.get(f"{secrets}/counter")) + 1))
    assert len({count_of(counter) for counter in counts}) == len(counts)
    assert [thing for thing in counts if ("MODIFIED", thing) not in events] == []
    assert [thing for thing in added if ("ADDED", thing) not in events] == []
    assert set(deleted) <= {name(thing) for kind, thing in events if kind == "DELETED"}
    for listed in (*lists, api.get(secrets)):
        last = {name(thing): (kind, thing) for kind, thing in events
                if revision(thing) <= revision(listed)}
        assert ({name(item): revision(item) for item in listed["items"]}
                == {called: revision(thing) for called, (kind, thing) in last.items()
                    if kind != "DELETED"})


def test_controllers_work_through_a_failover(plane):
    api = plane.api
    pods = api.namespace("apps") + "/pods"
    deployments, labels = "/apis/apps/v1/namespaces/apps/deployments", {"app": "web"}

    def await_pods(count):
        until(lambda: len(api.get(pods)["items"]) == count)

    api.create(deployments, "web", spec={
        "replicas": 3, "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels},
                     "spec": {"containers": [{"name": "web", "image": "never-pulled"}]}}})
    await_pods(3)
    with plane.store.leader_killed():
        until(lambda: api.update(deployments, web := api.get(f"{deployments}/web"),
                                 spec={**web["spec"], "replicas": 8}))
        await_pods(8)
    api.delete(deployments, "web")
    await_pods(0)  # By the garbage collector.
    api.delete("/api/v1/namespaces", "apps")
    until(lambda: refusal(api.get, "/api/v1/namespaces/apps") == 404)
    assert plane.manager.poll() is None  # It exits if it cannot renew its own lease.


def test_events_expire_through_a_failover(plane):
    space, began = plane.api.namespace("events"), time.monotonic()
    event = create_event(plane.api, space, "brief")
    with (Watch(plane.api, f"{space}/events", resourceVersion=revision(event)) as watch,
          plane.store.leader_killed()):
        assert watch.wait("DELETED", "brief")["reason"] == "Tried"
    assert time.monotonic() - began >= EVENT_SECONDS
    assert plane.api.get(f"{space}/events")["items"] == []


def test_compaction_ends_old_lists_and_watches(plane):
    api = plane.api
    secrets = api.namespace("compaction") + "/secrets"
    old = [api.create(secrets, called) for called in "abc"][0]
    page = api.get(secrets, limit=1)
    api.delete(secrets, "c")
    assert not is_compacted(plane.store, revision(page))
    until(lambda: is_compacted(plane.store, revision(page)))
    until(lambda: refusal(api.get, secrets, **{"continue": page["metadata"]["continue"]}) == 410)
    if not plane.cached:  # The cache has a history of its own.
        with Watch(api, secrets, resourceVersion=revision(old)) as watch:
            assert watch.wait("ERROR")["code"] == 410
    assert [name(item) for item in api.get(secrets)["items"]] == ["a", "b"]
    assert api.get(f"{secrets}/a") == old


def test_moving_in_from_etcd(tmp_path):
    kinds = ["/api/v1/namespaces", "/api/v1/secrets", "/api/v1/services",
             "/apis/rbac.authorization.k8s.io/v1/clusterroles"]
    with ExitStack() as cleanup:
        source, peer = reserve(cleanup), f"http://{reserve(cleanup)}"
        etcd = cleanup.enter_context(running(
            tmp_path / "etcd.log", "etcd", f"--data-dir={tmp_path}/etcd",
            f"--listen-client-urls=http://{source}", f"--advertise-client-urls=http://{source}",
            f"--listen-peer-urls={peer}", f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}"))
        with api_server(tmp_path, [source], "--etcd-compaction-interval=2s", "--event-ttl=60s",
                        "--lease-reuse-duration-seconds=1") as api:
            space = api.namespace("moved")
            secrets = f"{space}/secrets"
            stale = [api.create(secrets, f"s{number}") for number in range(50)][0]
            fresh = api.update(secrets, stale, stringData={"on": "etcd"})
            before = [api.get(kind)["items"] for kind in kinds]
            event = create_event(api, space, "leased")
        last = int(fetch(source, "/v3/maintenance/status", {})["header"]["revision"])

        store = cleanup.enter_context(grown_store(tmp_path, lambda data: subprocess.run(
            [SERVER, "import-etcd", "--from", source, "--data-dir", data], check=True)))
        etcd.kill()
        api = cleanup.enter_context(api_server(tmp_path, store.servers, *HURRIED))
        assert api.get(f"{space}/events/leased") == event
        assert [api.get(kind)["items"] for kind in kinds] == before

        with Watch(api, secrets, resourceVersion=revision(api.get(secrets))) as watch:
            assert refusal(api.update, secrets, stale, stringData={"on": "neither"}) == 409
            moved = api.update(secrets, fresh, stringData={"on": "baton"})
            assert revision(moved) > last
            assert watch.wait("MODIFIED") == moved
        # A client from before the move must be told to list again, and not be left with a gap.
        with Watch(api, secrets, resourceVersion=revision(stale)) as watch:
            assert watch.wait("ERROR")["code"] == 410
        with store.leader_killed():
            until(lambda: refusal(api.get, f"{space}/events/leased") == 404)
        until(lambda: is_compacted(store, revision(moved)))
