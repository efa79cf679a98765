"""One Exchange stream: batching requests, matching responses, and failing what is left."""

import copy
import itertools
import threading
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import partial
from queue import SimpleQueue

from ..errors import Aborted, Error, OutcomeUnknown, TooLarge
from ..v1 import baton_pb2 as pb
from . import green_threads, responses, threads
from .endpoint import Endpoint, Rpc, unavailable
from .nodes import Route
from .waiting import Future

MESSAGE_BYTES_MAX = 8 << 20
BATCH_BYTES_TARGET = 1 << 20

_GREETING = pb.RequestBatch(
    requests=[pb.Request(ping=pb.Empty())], can_resend=True
).SerializeToString()
_HANG_UP = 0  # In place of a request's id.


class Call(Future[pb.Response | Error]):
    """A request on its way."""

    __slots__ = ("id", "frame", "size", "commits")

    def __init__(self, id: int, frame: bytes, commits: bool) -> None:
        super().__init__()
        self.id = id
        self.frame = frame  # Until it is answered, since the server may ask for it again.
        self.size = len(frame)
        self.commits = commits  # Whether losing its answer leaves a write in doubt.


class Exchange:
    """Lasts as long as its connection, and so do the transactions on it.

    gRPC's writing thread asks for a batch whenever the last one has left, and gets what gathered
    meanwhile. A thread of our own reads. There are no timers.

    Any thread may send, and so may a finalizer, so there is no lock either. Whoever pops a request
    from `_unsent` decides whether it is sent, and whoever pops it from `_unanswered` answers it.
    """

    def __init__(self, endpoint: Endpoint, route: Route, not_before: float) -> None:
        self.failure: Error | None = None  # Why it has ended.
        self._refused = False  # With `failure`: the server ran nothing that it did not answer.
        self._ids = itertools.count(1)
        self._queue: SimpleQueue[int] = green_threads.new_queue()
        self._unsent: dict[int, bytes] = {}
        self._unanswered: dict[int, Call] = {}
        self._has_answered = False  # Before that, no request leaves.
        self._greeted = threading.Event()  # It has answered, or ended.
        rpc = Rpc(endpoint, route, "Baton/Exchange", self._batches(), not_before)
        threads.start_daemon("baton-exchange", partial(self._read, endpoint, rpc))

    def new_id(self) -> int:
        """A number for a request or a transaction, above all before it."""
        return next(self._ids)

    def send(self, request: pb.Request, commits: bool = False) -> Call:
        request.id = self.new_id()
        # Batches of one, put end to end, are a batch of many.
        frame = pb.RequestBatch(requests=(request,)).SerializeToString()
        if len(frame) > MESSAGE_BYTES_MAX:  # gRPC would end the stream, with everyone's requests.
            raise TooLarge(f"a request of {len(frame)} bytes exceeds the limit of 8MiB")
        call = Call(request.id, frame, commits)
        self._unsent[call.id] = frame
        self._unanswered[call.id] = call
        self._queue.put(call.id)
        if self.failure is not None:
            self._fail_unanswered(self.failure)
        return call

    def withdraw(self, id: int) -> bool:
        """Takes a request back if it has not left yet. Returns whether it did so."""
        if self._unsent.pop(id, None) is None:
            return not self._has_answered  # The stream's failure may have taken it just now.
        if call := self._unanswered.pop(id, None):
            call.set(Aborted("the request was withdrawn"))
        return True

    def interrupt(self, id: int) -> None:
        """Ends the request's wait for a lock, if it is in one or comes to one."""
        if id in self._unanswered:
            self.send(pb.Request(interrupt=pb.InterruptRequest(id=id)))

    def hang_up(self) -> None:
        """Closes the stream after the requests sent so far."""
        self._queue.put(_HANG_UP)

    def _batches(self) -> Iterator[bytes]:
        # gRPC takes a message before it has a connection. Holding ours back until the server has
        # answered tells a write that never left from one in doubt.
        yield _GREETING
        self._greeted.wait()

        batch = bytearray()
        while self.failure is None and (id := self._queue.get()) != _HANG_UP:
            frame = self._unsent.get(id, b"")
            if batch and len(batch) + len(frame) > BATCH_BYTES_TARGET:
                yield bytes(batch)
                batch.clear()
            batch += self._unsent.pop(id, b"")
            if batch and self._queue.empty():
                yield bytes(batch)
                batch.clear()
        if batch:
            yield bytes(batch)

    def _read(self, endpoint: Endpoint, rpc: Rpc) -> None:
        failure: Error = unavailable(f"{endpoint.address} closed the connection", server_away=True)
        try:
            with closing(rpc.read()) as messages:
                for message in messages:
                    self._dispatch(pb.ResponseBatch.FromString(message))
        except Error as error:
            failure = error
        finally:
            # The call is over, so what is unsent stays so.
            self._refused = rpc.refused
            self.failure = failure
            self._fail_unanswered(failure)
            self._greeted.set()
            self.hang_up()
        if self._has_answered and failure.leader == "" and len(endpoint.nodes.given) == 1:
            _ask_for_successor(endpoint)

    def _dispatch(self, batch: pb.ResponseBatch) -> None:
        if not self._has_answered:
            self._has_answered = True
            self._greeted.set()
        for response in batch.responses:
            if call := self._unanswered.pop(response.id, None):
                call.frame = b""
                failed = response.HasField("error")
                call.set(responses.error(response.error) if failed else response)
        for id in batch.resend:
            self._resend(id)

    def _resend(self, id: int) -> None:
        """For a request that the server had no room to keep while it waited."""
        if call := self._unanswered.get(id):
            again = pb.RequestBatch(resent=pb.RequestBatch.FromString(call.frame).requests)
            # Under a number of its own, or the request would pass for one that never left.
            number = self.new_id()
            self._unsent[number] = again.SerializeToString()
            self._queue.put(number)

    def _fail_unanswered(self, failure: Error) -> None:
        while True:
            try:
                id, call = self._unanswered.popitem()
            except KeyError:
                return
            may_have_run = self._unsent.pop(id, None) is None and not self._refused
            call.set(in_doubt(failure) if may_have_run and call.commits else copy.copy(failure))


def _ask_for_successor(endpoint: Endpoint) -> None:
    """A leader that hands over cannot yet say to whom, and by our next call it may have exited."""
    with suppress(Error):  # The call has reported what it learned.
        list(Rpc(endpoint, Route.LEADER, "Baton/Exchange", iter([_GREETING])).read())


def in_doubt(cause: Error) -> OutcomeUnknown:
    return OutcomeUnknown(f"the commit was sent and no answer came: {cause}")
