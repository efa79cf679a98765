"""One transaction's side of an Exchange: the lazy `begin`, pipelining, and who knows of failure."""

import time
from collections import deque
from collections.abc import Callable
from typing import TypeAlias, TypeVar

from ..errors import Aborted, Error, InvalidArgument, OutcomeUnknown
from ..types import Commit, Duration
from ..v1 import baton_pb2 as pb
from . import process, responses
from .exchange import BATCH_BYTES_TARGET, Call, Exchange, in_doubt
from .held_writes import HeldWrites
from .session import Session, set_timeout

T = TypeVar("T")

# Requests are built in here, so that a bad argument dooms the transaction like any other failure.
Build: TypeAlias = Callable[[], pb.Request]

_WRITES = frozenset({"put", "delete", "add", "expire", "clear"})
_COMMITS = frozenset({"commit", "commit_writes"})
# The server's idle timeout knows nothing of held writes, so a slow writer's leave as they come.
_SILENCE_MAX = 0.1


class TransactionState:
    """Used by one thread at a time, or by any tasks of one event loop.

    Invariant: once a request has failed or may have gone missing, no commit is sent unless the
    server knows of that too, or a `rollback_to` has undone it.

    Invariant: held writes are newer than every request sent. They leave before the next one or
    inside the commit, and never with a rollback.
    """

    _exchange: Exchange | None = None  # Set with the first request.

    def __init__(self, session: Session, options: pb.BeginRequest, deadline: float) -> None:
        self.options = options
        self.failure: Error | None = None  # The first, which dooms it.
        self.committed: Commit | None = None
        self.ended = False  # The caller has asked to commit or roll back.
        self.unstarted_writes = 0  # Their coroutines have been made, and not yet awaited.
        self._session = session
        self._deadline = deadline
        self._name = 0
        self._begin: Call | None = None
        self._wrote = False
        self._released = False  # The server has ended it, or been told to.
        self._refusal: Error | None = None  # A failure that the server knows nothing of.
        self._untold: Error | None = None  # A failure that the caller knows nothing of.
        self._unread: deque[tuple[Call, bool]] = deque()  # With whether a caller awaits each.
        self._held = HeldWrites()
        self._active_at = 0.0  # When a request last left, or a wait ended.
        self._posted_bytes = 0  # Sent since the last wait, with nobody awaiting them.

    def __del__(self) -> None:
        self._release()

    async def start(self, timeout: Duration | None = None) -> Commit | None:
        """Waits for `begin`. Returns the commit that its idempotency id already has, if any."""
        if self._begin is None or not self._begin.done:
            deadline = self._deadline_after(timeout)
            if self._begin is None:
                self._check_open()
                self._check_not_refused(harmless=True)
            await self._wait(self._open(deadline), deadline)
        assert self._begin is not None
        self._read_answers()
        answer = self._result(self._begin).write
        return responses.commit(answer) if answer.replayed else None

    async def ask(self, build: Build, timeout: Duration | None) -> pb.Response:
        call, deadline = self._submit(build, timeout, self._transmit)
        await self._wait(call, deadline)
        return self._result(call)

    async def post(self, build: Build, timeout: Duration | None) -> None:
        """Holds a write, and waits for it only if a batch's worth is outstanding."""
        if self._posted_bytes < BATCH_BYTES_TARGET:
            self._submit(build, timeout, self._hold)
        else:
            await self.ask(build, timeout)

    def note_revival(self) -> None:
        self.failure = self._refusal
        self._untold = None

    async def commit(self, timeout: Duration | None) -> Commit:
        self._check_open()
        try:
            call, deadline = self._submit(self._commit_request, timeout, self._transmit)
            self.ended = True
            await self._wait(call, deadline)
            self._released = True
        finally:
            self.abandon()
        self.committed = responses.commit(self._result(call).write)
        return self.committed

    async def rollback(self) -> None:
        """Cannot fail: where it does not reach the server, losing the stream does its work."""
        if not self.ended and (call := self.abandon()) and not process.obstacle():
            await self._session.waiter.wait(call, self._deadline_after(None))

    def abandon(self) -> Call | None:
        """Rolls back without waiting."""
        self.ended = True
        return self._release()

    def give_up(self, cause: Error) -> None:
        """Dooms it for good and frees its locks, though the caller has yet to end it."""
        self._refuse(cause)
        self._release()

    def _commit_request(self) -> pb.Request:
        if self.unstarted_writes:
            raise TypeError("a write of the transaction was never awaited, so it cannot commit")
        if self._held:
            return pb.Request(commit_writes=self._held.take())
        return pb.Request(commit=pb.Empty())

    def _submit(
        self, build: Build, timeout: Duration | None, pass_on: Callable[[pb.Request], T]
    ) -> tuple[T, float]:
        """Builds a request and passes it on. Any failure to do so dooms the transaction."""
        self._check_open()
        try:
            request = build()
            operation = request.WhichOneof("operation")
            self._check_not_refused(harmless=operation == "rollback_to")
            idling = request.scan.wait_ms / 1000 if operation == "scan" else 0
            deadline = self._deadline_after(timeout, idling)
            self._open(deadline)
            self._session.endpoint.check_usable()
            set_timeout(request, deadline)
            self._wrote |= operation in _WRITES
            result = pass_on(request)
        except Error as error:
            self._refuse(error)
            raise
        except Exception as error:
            self._refuse(InvalidArgument(str(error)))
            raise
        except BaseException:
            self.give_up(Aborted("a call was interrupted"))
            raise
        # If this revives it: every savepoint is older than the refusal, and if the one named is
        # unknown then the server dooms the transaction itself.
        self._refusal = None
        return result, deadline

    def _open(self, deadline: float) -> Call:
        if self._begin is None:
            self._exchange = self._session.exchange()
            self._name = self._exchange.new_id()
            request = pb.Request(begin=self.options)
            set_timeout(request, deadline)
            self._begin = self._send(request, awaited=False)
        return self._begin

    def _hold(self, write: pb.Request) -> None:
        if not self._held.add(write):
            self._transmit(write, awaited=False)
        elif self._held.full or time.monotonic() - self._active_at > _SILENCE_MAX:
            self._send_held()

    def _transmit(self, request: pb.Request, awaited: bool = True) -> Call:
        """Sends the request behind the held writes."""
        self._send_held()
        return self._send(request, awaited)

    def _send_held(self) -> None:
        if self._held:  # They never wait for a lock, so they need no timeout.
            self._send(pb.Request(writes=self._held.take()), awaited=False)

    def _send(self, request: pb.Request, awaited: bool) -> Call:
        assert self._exchange is not None
        request.transaction = self._name
        commits = self._wrote and request.WhichOneof("operation") in _COMMITS
        call = self._exchange.send(request, commits)
        self._unread.append((call, awaited))
        self._active_at = time.monotonic()
        if not awaited:
            self._posted_bytes += call.size
        return call

    async def _wait(self, call: Call, deadline: float) -> None:
        """Waits for the call and all before it. Giving up on one frees the locks at once."""
        assert self._exchange is not None
        awaited = call
        try:
            if not call.done and (obstacle := process.obstacle()):
                raise obstacle
            while await self._session.waiter.wait(awaited, deadline):
                self._read_answers()
                if not self._unread or self._unread[0][0].id > call.id:
                    self._posted_bytes = 0
                    self._active_at = time.monotonic()
                    return
                awaited = self._unread[0][0]
        except BaseException:
            if call.commits:
                self._exchange.withdraw(call.id)
            self.give_up(Aborted("a call was cancelled"))
            raise
        failure: Error = self._session.too_late()
        if call.commits and not self._exchange.withdraw(call.id):
            failure = in_doubt(failure)
        self.give_up(failure)
        raise failure

    def _read_answers(self) -> None:
        while self._unread and self._unread[0][0].done:
            call, awaited = self._unread.popleft()
            if isinstance(call.value, Error) and self.failure is None:
                self.failure = call.value
                self._untold = None if awaited else call.value

    def _result(self, call: Call) -> pb.Response:
        if not isinstance(call.value, Error):
            return call.value
        cause, self._untold = self._untold, None
        raise call.value if cause is None or isinstance(call.value, OutcomeUnknown) else cause

    def _refuse(self, cause: Error) -> None:
        self.failure = self.failure or cause
        self._refusal = self._refusal or cause

    def _release(self) -> Call | None:
        rollback = None
        if self._exchange is not None and not self._released:
            # Or the rollback would queue behind a wait for a lock.
            if last := next((call for call, _ in reversed(self._unread) if not call.done), None):
                self._exchange.interrupt(last.id)
            # After a commit that has left, this names no transaction and does no harm.
            rollback = self._exchange.send(pb.Request(transaction=self._name, rollback=pb.Empty()))
        self._released = True
        return rollback

    def _check_open(self) -> None:
        if self.ended:
            raise InvalidArgument("the transaction has already ended")

    def _check_not_refused(self, harmless: bool) -> None:
        """A request that cannot build on the missing one may pass, unless all is given up."""
        if (cause := self._refusal) and (self._released or not harmless):
            raise Aborted(f"the transaction failed earlier with {cause.code}: {cause}")

    def _deadline_after(self, timeout: Duration | None, idling: float = 0) -> float:
        return min(self._deadline, self._session.deadline(timeout, idling))
