"""The writes that a transaction holds back, to send many in one request."""

from ..v1 import baton_pb2 as pb

_COUNT_MAX = 1024  # The server refuses more in one request.
_BYTES_TARGET = 32 << 10


class HeldWrites:
    """Puts, deletes and adds that nobody awaits, in the order made. True if there are any."""

    def __init__(self) -> None:
        self._operations: list[pb.Operation] = []
        self._bytes = 0

    def __bool__(self) -> bool:
        return bool(self._operations)

    @property
    def full(self) -> bool:
        return len(self._operations) >= _COUNT_MAX or self._bytes >= _BYTES_TARGET

    def add(self, write: pb.Request) -> bool:
        """Holds the write, unless it is large enough for a request of its own. Tells if it did."""
        if (size := write.ByteSize()) >= _BYTES_TARGET:
            return False
        kind = str(write.WhichOneof("operation"))
        self._operations.append(pb.Operation(**{kind: getattr(write, kind)}))
        self._bytes += size
        return True

    def take(self) -> pb.WritesRequest:
        operations, self._operations, self._bytes = self._operations, [], 0
        return pb.WritesRequest(operations=operations)
