"""Sends each request to etcd and to a node of Baton, and compares all that comes back."""

from collections import Counter, defaultdict
from random import Random

import grpc

from api import EVERYTHING, pb
from revisions import Revisions, messages_in
from support import eventually
from workload import Workload, covers

WATCHES_MAX = 8  # On one stream.


class Mismatch(AssertionError):
    pass


def require(condition, text):
    if not condition:
        raise Mismatch(text)


def require_same(what, expected, got):
    if expected != got:
        raise Mismatch(f"{what}\n--- etcd:\n{expected}\n--- Baton:\n{got}")


def normalize(response):
    """Removes what two correct servers may disagree on."""
    for message in messages_in(response):
        match message.DESCRIPTOR.name:
            case "ResponseHeader":
                message.cluster_id = message.member_id = message.raft_term = 0
            case "TxnResponse" if message is not response:
                message.header.revision = 0  # As etcd has it.
            case "WatchResponse" if message.compact_revision:
                message.header.revision = 0
            case "WatchResponse":
                message.events.sort(key=lambda event: (event.kv.mod_revision, event.kv.key))
            case "LeaseLeasesResponse":
                message.leases.sort(key=lambda lease: lease.ID)
            case "LeaseTimeToLiveResponse":
                message.keys.sort()
                if message.grantedTTL - 7200 < message.TTL <= message.grantedTTL:
                    message.TTL = message.grantedTTL
    return response


def outcome(client, method, request):
    """The response, or the error's code and text."""
    try:
        if method == "LeaseKeepAlive":
            return client.renew(request.ID)
        return client.call(method, request)
    except grpc.RpcError as error:
        return error.code(), error.details()


class Transcript:
    """What a stream has said of each watch: its events, and the response that cancels it."""

    def __init__(self, client, translate):
        self.stream, self._translate = client.watches(), translate
        self.items = defaultdict(list)

    def ask(self, **request):
        """Returns the acknowledgement of a creation or a cancellation."""
        self.stream.send(**request)
        while True:
            response = self.stream.receive()
            if response.created or response.canceled and not response.compact_revision:
                return self._translate(response)
            self.note(response)

    def note(self, response):
        items = self.items[response.watch_id]
        response = self._translate(response)
        if response.events:
            first, last = (response.events[end].kv.mod_revision for end in (0, -1))
            require(last <= response.header.revision, f"an event is after its header:\n{response}")
            require(not items or items[-1].kv.mod_revision < first,
                    f"a revision is split, or out of order:\n{response}")
        items += [response] if response.canceled else response.events


class Node:
    """A client of one node, with a watch stream there and a twin of that on etcd."""

    def __init__(self, client, etcd, translate):
        self.client = client
        self.expected, self.got = Transcript(etcd, normalize), Transcript(client, translate)
        self.watches = {}  # The request of each, with the revision that it really starts at.


class Comparison:
    def __init__(self, seed, etcd, clients):
        self._etcd, self._random = etcd, Random(seed)
        self._revisions = Revisions(Random(seed), clients[0].revision())
        self._leases = []
        self._workload = Workload(self._random, self._revisions, self._leases)
        self._nodes = [Node(client, etcd, self._translate) for client in clients]
        self._feed, self._history = etcd.watch(**EVERYTHING), []
        self.seen = Counter()  # Methods that succeeded, texts of errors, and kinds of event.

    def run(self, steps):
        for step in range(steps):
            method, request = self._workload.next()
            node = self._random.choice(self._nodes)
            try:
                if method == "Compact":  # It would overtake a watch that is catching up.
                    self._compare_watches()
                    self._await_etcds_watches()
                if method == "Watch":
                    self._watch(node, request)
                else:
                    self._call(node, method, request)
            except Mismatch as mismatch:
                place = f"step {step}, on node {self._nodes.index(node)}"
                raise Mismatch(f"{place}: {method}\n{str(request)[:4000]}\n{mismatch}") from None
        self._compare_watches()

    def _translate(self, response):
        self._revisions.to_etcd(response)
        return normalize(response)

    def _catch_up(self, node):
        """For requests that a follower may answer from what it has."""
        if len(self._nodes) > 1:
            eventually(lambda: node.client.revision(serializable=True) >= self._revisions.highest)

    def _call(self, node, method, request):
        revisions = self._revisions
        if any(getattr(message, "serializable", False) for message in messages_in(request)):
            self._catch_up(node)
        sent = revisions.to_baton(request)
        got = outcome(node.client, method, sent)
        if method == "LeaseGrant" and not request.ID and not isinstance(got, tuple):
            require(got.ID > 0, f"the chosen id is {got.ID}")
            request.ID = got.ID  # So that ids need no translation.
        expected = outcome(self._etcd, method, request)
        what = f"sent as:\n{str(sent)[:4000] if sent != request else 'the same'}"
        if isinstance(expected, tuple) or isinstance(got, tuple):
            require_same(what, expected, got)
            self.seen[expected[1]] += 1
            return

        committed = expected.header.revision > revisions.current
        require(got.header.revision >= revisions.highest + committed,
                f"the revision is {got.header.revision}, after {revisions.highest}")
        revisions.highest = got.header.revision
        if committed:
            revisions.add_commit(got.header.revision)
        require_same(what, normalize(expected), self._translate(got))
        self.seen[method] += 1
        if method == "Compact":
            revisions.compacted = request.revision
        elif method == "LeaseGrant":
            self._leases.append(request.ID)
        elif method == "LeaseRevoke":
            self._leases.remove(request.ID)

    def _watch(self, node, request):
        self._catch_up(node)
        if len(node.watches) == WATCHES_MAX:
            self._compare_watches()
            for watch_id in list(node.watches)[:WATCHES_MAX // 2]:
                self._cancel(node, watch_id)
        start = request.start_revision or self._revisions.current + 1
        if start < self._revisions.compacted:
            request.watch_id = 0  # etcd would keep a chosen id in use after it has cancelled this.
        expected = node.expected.ask(create_request=request)
        got = node.got.ask(create_request=self._revisions.to_baton(request))
        require_same("its acknowledgement", expected, got)
        self.seen[expected.cancel_reason or "Watch"] += 1
        if not expected.canceled:
            request.key, request.start_revision = request.key or b"\0", start
            node.watches[expected.watch_id] = request

    def _cancel(self, node, watch_id):
        request = pb.WatchCancelRequest(watch_id=watch_id)
        require_same(f"cancelling watch {watch_id}", node.expected.ask(cancel_request=request),
                     node.got.ask(cancel_request=request))
        del node.watches[watch_id]

    def _compare_watches(self):
        """Baton's progress says when it has sent everything. etcd 3.4's may come too early, so its
        own history says how much to wait for."""
        current = self._revisions.current
        while (self._history[-1].kv.mod_revision if self._history else 1) < current:
            self._history += self._feed.receive().events
        for node in (node for node in self._nodes if node.watches):
            self._catch_up(node)
            responses, progress = node.got.stream.drain()
            require(progress >= self._revisions.exactly(current), f"progress is only {progress}")
            for response in responses:
                node.got.note(response)
            for watch_id, request in list(node.watches.items()):
                compacted = request.start_revision < self._revisions.compacted
                due = 1 if compacted else self._count_events(request)
                while len(node.expected.items[watch_id]) < due:
                    node.expected.note(node.expected.stream.receive())
                expected = node.expected.items.pop(watch_id)
                require_same(f"watch {watch_id}:\n{request}", expected,
                             node.got.items.pop(watch_id, []))
                request.start_revision = current + 1
                if compacted:
                    self.seen["compacted watch"] += 1
                    del node.watches[watch_id]
                else:
                    self.seen.update(pb.Event.EventType.Name(event.type) for event in expected)
            require(not any(node.got.items.values()), f"no watch asked for {node.got.items}")

    def _await_etcds_watches(self):
        """One that has no events due shows nothing when it catches up. But etcd serves all that are
        behind in one round, every 100 ms, so they are done once a newer one has its events."""
        if self._revisions.current > max(self._revisions.compacted, 1):
            newer = self._etcd.watch(**EVERYTHING, start_revision=self._revisions.current)
            assert newer.receive().events
            newer.close()

    def _count_events(self, watch):
        # The number of a filter is that of the type which it drops.
        return sum(event.kv.mod_revision >= watch.start_revision and covers(watch, event.kv.key)
                   and event.type not in watch.filters for event in self._history)
