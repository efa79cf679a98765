"""One transaction's side of an Exchange: the lazy `begin`, pipelining, and who knows of failure."""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias, TypeVar

from ..errors import (
    Aborted, DeadlineExceeded, Error, InvalidArgument, OutcomeUnknown, Unavailable,
)
from ..types import Commit, Data, Duration
from ..v1 import baton_pb2 as pb
from . import arguments, process, responses
from .exchange import BATCH_BYTES_TARGET, Call, Exchange, in_doubt
from .held_writes import HeldWrites
from .nodes import Route
from .patience import Patience, can_fail_over, may_pass, repeat_by
from .session import Session, set_timeout
from .waiting import NEVER

T = TypeVar("T")

# Requests are built in here, so that a bad argument dooms the transaction like any other failure.
Build: TypeAlias = Callable[[], pb.Request]

_WRITES = frozenset({"put", "delete", "add", "expire", "clear"})
_READS = frozenset({"get", "mget", "scan", "count", "clear"})
_COMMITS = frozenset({"commit", "commit_writes"})
# The server's idle timeout knows nothing of held writes, so a slow writer's leave as they come.
_SILENCE_MAX = 0.1


@dataclass(slots=True)
class _Step:
    """A request of the transaction that has been sent."""

    request: pb.Request
    call: Call  # Replaced if the transaction starts over.
    awaited: bool  # By a caller.


class TransactionState:
    """Used by one thread at a time, or by any tasks of one event loop.

    Invariant: once a request has failed or may have gone missing, no commit is sent unless the
    server knows of that too, or a `rollback_to` has undone it.

    Invariant: held writes are newer than every request sent. They leave before the next one or
    inside the commit, and never with a rollback.

    Until its caller has seen an answer, nothing depends on where it runs. So it can start over on
    another node or after a restart, by sending all its requests again.
    """

    _exchange: Exchange | None = None  # Set with the first request.

    def __init__(self, session: Session, options: pb.BeginRequest, deadline: float) -> None:
        self.options = options
        self.failure: Error | None = None  # The first, which dooms it.
        self.committed: Commit | None = None
        self.cut_off = False  # It had got under way when it lost its node, or that lost the lead.
        # The requests up to the first read, if the server will compare a repeat by those.
        self.opening: list[pb.Request] = []
        self.ended = False  # The caller has asked to commit or roll back.
        self.commit_sent = False
        self.unstarted_writes = 0  # Their coroutines have been made, and not yet awaited.
        self._session = session
        self._deadline = deadline
        self._name = 0
        self._route = session.route_for(options.stale, options.HasField("at"))
        self._patience = Patience(session.endpoint)
        self._repeatable: list[_Step] | None = []  # All steps, until the caller has seen an answer.
        self._begin: _Step | None = None
        self._in_opening = bool(options.idempotency_id) and not options.idempotency.fingerprint
        self._wrote = False
        self._in_doubt_before = False  # It has started over after a commit that may have run.
        self._repeat_by = NEVER
        self._released = False  # The server has ended it, or been told to.
        self._refusal: Error | None = None  # A failure that the server knows nothing of.
        self._untold: Error | None = None  # A failure that the caller knows nothing of.
        self._unread: deque[_Step] = deque()
        self._held = HeldWrites()
        self._active_at = 0.0  # When a request last left, or a wait ended.
        self._posted_bytes = 0  # Sent since the last wait, with nobody awaiting them.

    def __del__(self) -> None:
        self._release()

    @property
    def connected(self) -> bool:
        """If so, the failures that its requests met were the server's answers to them."""
        return self._exchange is not None and self._exchange.failure is None

    async def start(self, timeout: Duration | None = None) -> Commit | None:
        """Waits for `begin`. Returns the commit that its idempotency id already has, if any."""
        if self._begin is None or not self._begin.call.done or self._repeatable is not None:
            deadline = self._deadline_after(timeout)
            if self._begin is None:
                self._check_open()
            if self._begin is None or not self._begin.call.done:
                self._check_not_refused(harmless=True)
            await self._wait(self._open(deadline), deadline)
        assert self._begin is not None
        self._read_answers()
        answer = self._result(self._begin.call).write
        return responses.commit(answer) if answer.replayed else None

    async def ask(self, build: Build, timeout: Duration | None) -> pb.Response:
        step, deadline = self._submit(build, timeout, self._transmit)
        await self._wait(step, deadline)
        return self._result(step.call)

    async def post(self, build: Build, timeout: Duration | None) -> None:
        """Holds a write, and waits for it only if a batch's worth is outstanding."""
        if self._posted_bytes < BATCH_BYTES_TARGET:
            self._submit(build, timeout, self._hold)
        else:
            await self.ask(build, timeout)

    def note_revival(self) -> None:
        self.failure = self._refusal
        self._untold = None

    async def commit(self, timeout: Duration | None, result: Data | None = None) -> Commit:
        self._check_open()
        try:
            step, deadline = self._submit(lambda: self._commit_request(result), timeout,
                                          self._transmit)
            self.ended = self.commit_sent = True
            await self._wait(step, deadline)
            self._released = True
            self.committed = responses.commit(self._result(step.call).write)
        except Error as error:
            if self._in_doubt_before and not isinstance(error, OutcomeUnknown):
                raise in_doubt(error) from None
            raise
        finally:
            self.abandon()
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

    def _commit_request(self, result: Data | None) -> pb.Request:
        if self.unstarted_writes:
            raise TypeError("a write of the transaction was never awaited, so it cannot commit")
        if result is None and not self._held:
            return pb.Request(commit=pb.Empty())
        request = pb.Request(commit_writes=self._held.take())
        if result is not None:
            request.commit_writes.result = arguments.data("result", result)
            self._wrote = True
        return request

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
            self._set_timeout(request, deadline)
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

    def _connect(self) -> None:
        exchange = self._session.exchange(self._route, self._patience.next_try)
        self._exchange, self._name = exchange, exchange.new_id()

    def _open(self, deadline: float) -> _Step:
        if self._begin is None:
            self._connect()
            request = pb.Request(begin=self.options)
            self._set_timeout(request, deadline)
            self._begin = self._send(request, awaited=False)
        return self._begin

    def _set_timeout(self, request: pb.Request, deadline: float) -> None:
        try:
            set_timeout(request, deadline)
        except DeadlineExceeded as error:
            self._patience.add_cause(error)
            raise

    def _hold(self, write: pb.Request) -> None:
        if not self._held.add(write):
            self._transmit(write, awaited=False)
        elif self._held.full or time.monotonic() - self._active_at > _SILENCE_MAX:
            self._send_held()

    def _transmit(self, request: pb.Request, awaited: bool = True) -> _Step:
        """Sends the request behind the held writes."""
        self._send_held()
        return self._send(request, awaited)

    def _send_held(self) -> None:
        if self._held:  # They never wait for a lock, so they need no timeout.
            self._send(pb.Request(writes=self._held.take()), awaited=False)

    def _send(self, request: pb.Request, awaited: bool) -> _Step:
        assert self._exchange is not None
        request.transaction = self._name
        operation = request.WhichOneof("operation")
        step = _Step(request, self._exchange.send(request, self._wrote and operation in _COMMITS),
                     awaited)
        self._unread.append(step)
        if self._repeatable is not None:
            self._repeatable.append(step)
        if self._in_opening:
            self.opening.append(request)
            self._in_opening = operation not in _READS
        self._active_at = time.monotonic()
        if not awaited:
            self._posted_bytes += step.call.size
        return step

    async def _wait(self, step: _Step, deadline: float) -> None:
        """Waits for the step and all before it. Giving up on one frees the locks at once."""
        assert self._exchange is not None
        awaited = step.call
        try:
            if not awaited.done and (obstacle := process.obstacle()):
                raise obstacle
            while await self._session.waiter.wait(awaited, min(deadline, self._repeat_by)):
                self._read_answers()
                if self._unread and self._unread[0].call.id <= step.call.id:
                    awaited = self._unread[0].call
                elif self.failure is not None and self._start_over(step, deadline):
                    awaited = step.call
                else:
                    self._repeatable = None
                    self._posted_bytes = 0
                    self._active_at = time.monotonic()
                    return
        except DeadlineExceeded as error:  # Just as it was to start over, so no commit is out.
            self.give_up(error)
            raise
        except BaseException:
            if step.call.commits:
                self._exchange.withdraw(step.call.id)
            self.give_up(Aborted("a call was cancelled"))
            raise
        failure: Error = self._session.too_late()
        self._patience.add_cause(failure)
        if step.call.commits and not self._exchange.withdraw(step.call.id):
            failure = in_doubt(failure)
        self.give_up(failure)
        raise failure

    def _start_over(self, waiting: _Step, deadline: float) -> bool:
        """Sends all steps again, if that is safe and may help. Returns whether it did."""
        assert self._exchange is not None and self._begin is not None and self.failure is not None
        if self._released:
            return False
        timed = self._session.waits_until(deadline)
        steps = self._repeatable
        if steps is None:
            self.cut_off |= (self._is_loss(self.failure, timed) and not _may_commit(waiting.call)
                             and not isinstance(self._begin.call.value, Error))
            return False
        if self._refusal:
            return False
        if any(_may_commit(step.call) for step in steps):
            if not (timed and self._may_repeat_commit(waiting, steps)):
                return False
            self._in_doubt_before = True
        if not self._patience.outlasts(self.failure, timed):
            return False
        for step in (self._begin, waiting):
            self._set_timeout(step.request, min(deadline, self._repeat_by))

        if self._exchange.failure is None:  # The node lives, and cannot answer this one.
            self._exchange.send(pb.Request(transaction=self._name, rollback=pb.Empty()))
            self._route = Route.LEADER
        self._unread.clear()
        self._connect()
        for step in steps:
            step.request.transaction = self._name
            step.call = self._exchange.send(step.request, step.call.commits)
            self._unread.append(step)
        self.failure = self._untold = None
        return True

    def _is_loss(self, failure: Error, timed: bool) -> bool:
        endpoint = self._session.endpoint
        return isinstance(failure, Unavailable) and (
            can_fail_over(endpoint, failure) or timed and may_pass(endpoint, failure))

    def _may_repeat_commit(self, commit: _Step, steps: list[_Step]) -> bool:
        """Not with a read in flight, which would then see the data after the first commit."""
        if not self.options.idempotency_id or any(s.awaited and s is not commit for s in steps):
            return False
        self._repeat_by = min(self._repeat_by, repeat_by(self.options, self._active_at))
        return commit.call.commits

    def _read_answers(self) -> None:
        while self._unread and self._unread[0].call.done:
            step = self._unread.popleft()
            if isinstance(step.call.value, Error) and self.failure is None:
                self.failure = step.call.value
                self._untold = None if step.awaited else self.failure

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
            if last := next((step for step in reversed(self._unread) if not step.call.done), None):
                self._exchange.interrupt(last.call.id)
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


def _may_commit(call: Call) -> bool:
    failed = call.done and isinstance(call.value, Error)
    return call.commits and (not failed or isinstance(call.value, OutcomeUnknown))
