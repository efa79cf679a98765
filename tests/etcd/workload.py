"""Random requests, in etcd's revisions.

They stay clear of what etcd leaves to chance. A request has at most one kind of mistake, so that it
has only one right error. And there are twelve keys, because etcd's sort is stable up to so many.
"""

from api import delete, nested, pb, put
from revisions import FAR
from support import MIB

KEYS = [b"\0", b"a", b"a\0", b"a/1", b"a/2", b"ab", b"b", b"b/1", b"c", b"\x80", b"\xff",
        b"\xff\xff"]
BOUNDS = KEYS + [b"A", b"a/", b"a0", b"d", b"\xff\xff\xff"]
VALUES = [b"", b"\0", b"1", b"10", b"2", b"x", b"\xfe", b"long" * 100]
LEASE_IDS = [1, 2, 3, 4, -5, 2**63 - 1]
NO_SUCH_LEASE = 99


def covers(span, key):
    if not span.range_end:
        return key == span.key
    return span.key <= key and (span.range_end == b"\0" or key < span.range_end)


class Workload:
    def __init__(self, random, revisions, leases):
        """`revisions` and the list of live `leases` are kept up to date by the caller."""
        self._random, self._revisions, self._leases = random, revisions, leases
        self._pick = random.choice
        self._mistake = None
        self._watch_id = 1_000_000

    def next(self):
        """Returns a method and its request."""
        self._mistake = self._chance(0.2) and self._pick(["key", "lease", "compacted", "future"])
        choices = [
            (22, "Range", self._range), (22, "Put", self._put), (4, "DeleteRange", self._delete),
            (26, "Txn", self._txn), (4, "Txn", self._invalid_txn), (2, None, self._invalid),
            (1, "Compact", self._compact), (4, "LeaseGrant", self._grant),
            (2, "LeaseRevoke", lambda: pb.LeaseRevokeRequest(ID=self._any_lease())),
            (1, "LeaseKeepAlive", lambda: pb.LeaseKeepAliveRequest(ID=self._any_lease())),
            (2, "LeaseTimeToLive", self._time_to_live), (1, "LeaseLeases", pb.LeaseLeasesRequest),
            (4, "Watch", self._watch)]
        (_, method, make), = self._random.choices(choices, [choice[0] for choice in choices])
        request = make()
        return method or request.DESCRIPTOR.name.removesuffix("Request"), request

    def _chance(self, probability):
        return self._random.random() < probability

    def _span(self):
        if self._chance(0.4):
            return {"key": self._pick(KEYS)}
        ends = sorted([self._pick(BOUNDS), self._pick(BOUNDS)], reverse=self._chance(0.1))
        return {"key": ends[0], "range_end": b"\0" if self._chance(0.3) else ends[1]}

    def _revision(self, oldest=1):
        """Mostly a recent one, since those are what the keys have."""
        current = self._revisions.current
        return self._random.randint(max(oldest, current - self._pick([1, 10, 30, 200])), current)

    def _readable_revision(self):
        compacted = self._revisions.compacted
        if self._mistake == "future":
            return FAR
        if self._mistake == "compacted" and compacted > 1:
            return self._pick([1, compacted - 1])
        return self._pick([-1, compacted] + 6 * [self._revision(max(compacted, 1))])

    def _any_lease(self):
        return self._pick(self._leases + [0, self._pick(LEASE_IDS)])

    def _range(self):
        request = pb.RangeRequest(
            **self._span(), limit=self._pick([0, 0, 0, -1, 1, 2, 5]),
            keys_only=self._chance(0.2), count_only=self._chance(0.1),
            serializable=self._chance(0.15))
        if self._chance(0.35):
            request.revision = self._readable_revision()
        if self._chance(0.5):
            request.sort_order = self._random.randrange(3)
            request.sort_target = self._random.randrange(5)
            if request.limit > 0 and request.sort_target and not request.sort_order:
                request.sort_order = request.ASCEND  # Or etcd would limit before it sorts.
        for bound in ("min_mod", "max_mod", "min_create", "max_create"):
            if self._chance(0.1):
                revision = self._pick([-1, FAR] + 8 * [self._revision()])
                setattr(request, f"{bound}_revision", revision)
        return request

    def _put(self, keys=KEYS):
        request = pb.PutRequest(key=self._pick(keys), value=self._pick(VALUES),
                                prev_kv=self._chance(0.4))
        if self._mistake == "lease":
            request.lease = NO_SUCH_LEASE
        elif self._leases and self._chance(0.4):
            request.lease = self._pick(self._leases)
        if self._mistake == "key" and self._chance(0.7):
            request.value, request.ignore_value = b"", True
        if self._mistake == "key" and self._chance(0.7):
            request.lease, request.ignore_lease = 0, True
        return request

    def _delete(self):
        span = self._span() if self._chance(0.5) else {"key": self._pick(KEYS)}
        return pb.DeleteRangeRequest(**span, prev_kv=self._chance(0.5))

    def _compare(self):
        operands = {
            "VERSION": {"version": self._pick([-1, 0, 0, 1, 1, 2, 3])},
            "CREATE": {"create_revision": self._pick([-1, 0, FAR] + 3 * [self._revision()])},
            "MOD": {"mod_revision": self._pick([-1, 0, FAR] + 3 * [self._revision()])},
            "VALUE": {"value": self._pick(VALUES)},
            "LEASE": {"lease": self._pick([0, 0] + LEASE_IDS)}}
        target = self._pick(list(operands))
        # An operand that is missing, or is for another target, counts as zero.
        operand = self._pick([{}, *operands.values()]) if self._chance(0.1) else operands[target]
        return pb.Compare(**self._span(), **operand, target=target, result=self._pick(range(4)))

    def _txn(self, written=None, depth=0):
        """`written` says of each key that the enclosing branches write whether they put it."""
        written = {} if written is None else written
        request = pb.TxnRequest(compare=[self._compare() for _ in range(self._pick([0, 1, 1, 2]))])
        branches = [(request.success, dict(written)), (request.failure, dict(written))]
        for operations, so_far in branches:
            for _ in range(self._random.randrange(5 - depth)):
                operations.append(self._operation(so_far, depth))
        for _, so_far in branches:
            written.update({key: is_put or written.get(key) for key, is_put in so_far.items()})
        return request

    def _operation(self, written, depth):
        kind = self._pick(["put", "put", "delete", "range", "range", "txn"])
        free = [key for key in KEYS if key not in written]
        if kind == "put" and free:
            request = self._put(free)
            written[request.key] = True
            return pb.RequestOp(request_put=request)
        if kind == "delete":
            request = self._delete()
            keys = [key for key in KEYS if covers(request, key) or key == request.key]
            if not any(written.get(key) for key in keys):
                written.update(dict.fromkeys(keys, False))
                return pb.RequestOp(request_delete_range=request)
        if kind == "txn" and depth < 3:
            return pb.RequestOp(request_txn=self._txn(written, depth + 1))
        request = self._range()
        request.revision = max(request.revision, 0)  # In a Txn, etcd takes -1 for compacted.
        return pb.RequestOp(request_range=request)

    def _invalid(self):
        key = self._pick(KEYS)
        return self._pick([
            pb.RangeRequest(range_end=key), pb.DeleteRangeRequest(range_end=key),
            pb.PutRequest(value=key), pb.PutRequest(key=key, value=b"x", ignore_value=True),
            pb.PutRequest(key=key, lease=1, ignore_lease=True),
            pb.PutRequest(key=key, value=bytes(3 * MIB // 2))])

    def _invalid_txn(self):
        """The mistake counts whether or not its branch would run."""
        key = self._pick(KEYS)
        writes = [put(key), self._pick([put(key), delete(key), delete(key, range_end=key + b"z")])]
        self._random.shuffle(writes)
        operations = self._pick([
            writes, writes, [writes[0], nested(failure=writes[1:])],
            [nested(success=[put(key)]), nested(failure=[put(key)])],
            [put(b"")], [delete(b"")], [pb.RequestOp(request_range={"limit": 1})], [pb.RequestOp()],
            [put(key, b"x", ignore_value=True)], [put(key, lease=1, ignore_lease=True)],
            [nested(compare=[pb.Compare()])], [delete(key)] * 129,
            [nested(compare=[pb.Compare(key=key)] * 129)]])
        if self._chance(0.3):
            operations = [nested(success=operations)]
        return pb.TxnRequest(**{self._pick(["success", "failure"]): operations})

    def _compact(self):
        compacted = max(self._revisions.compacted, 1)
        revision = self._pick([FAR, compacted, max(compacted - 1, 1)] + 4 * [self._revision()])
        return pb.CompactionRequest(revision=revision, physical=self._chance(0.5))

    def _grant(self):
        return pb.LeaseGrantRequest(
            ID=self._pick(LEASE_IDS + [0]),
            TTL=self._pick([100_000, 100_000, 31_536_000, 3_000_000_000, 9_000_000_001]))

    def _time_to_live(self):
        return pb.LeaseTimeToLiveRequest(ID=self._any_lease(), keys=self._chance(0.7))

    def _watch(self):
        request = pb.WatchCreateRequest(
            **self._span(), prev_kv=self._chance(0.5), fragment=self._chance(0.2),
            filters=self._pick([[], [], [], ["NOPUT"], ["NODELETE"], ["NODELETE", "NOPUT"]]))
        if self._chance(0.1):
            request.key = b""
        if self._chance(0.3):
            self._watch_id += self._random.randrange(3)  # So it may be in use.
            request.watch_id = self._watch_id
        # At the compacted revision itself, etcd has lost previous values, and etcd 3.4 deletes too.
        if self._chance(0.7) and (start := self._revision()) != self._revisions.compacted:
            request.start_revision = start
        return request
