"""All use of gRPC's calls.

None of gRPC's code runs on a caller's thread. A KeyboardInterrupt in the middle of it would leave
its locks held or its count of calls wrong, and the channel would hang.
"""

import os
import sys
import threading
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, suppress

import grpc
from google.protobuf.message import DecodeError

from ..errors import Error, InvalidArgument, Unavailable
from ..security import Security
from ..v1 import baton_pb2 as pb
from ..v1 import status_details_pb2
from . import arguments, credentials, green_threads, process, responses, threads
from .address import parse_addresses
from .connection import Connection
from .nodes import Nodes, Route, Target
from .waiting import Future

# After these, another connection may fare better: with the server back, a new token, or room.
_SPOILS_CHANNEL = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.UNAUTHENTICATED,
                   grpc.StatusCode.RESOURCE_EXHAUSTED)
# Without an Error of Baton's, these come from gRPC, a proxy or another service, and will again.
_LASTING = (grpc.StatusCode.UNAUTHENTICATED, grpc.StatusCode.PERMISSION_DENIED,
            grpc.StatusCode.UNIMPLEMENTED, grpc.StatusCode.INVALID_ARGUMENT,
            grpc.StatusCode.RESOURCE_EXHAUSTED)


def _let_the_process_fork() -> None:
    """Debian 13 builds gRPC 1.51 with an experiment on, whose idle poller every fork waits for.

    gRPC reads the variable once, when it is first used.
    """
    experiment = "posix_event_engine_enable_polling"
    chosen = os.environ.get("GRPC_EXPERIMENTS", "")
    if grpc.__version__.startswith("1.51.") and experiment not in chosen:
        os.environ["GRPC_EXPERIMENTS"] = f"{chosen},-{experiment}".lstrip(",")


_let_the_process_fork()


class Endpoint:
    """A server or the nodes of a cluster, and the calls in progress. Any thread may use it.

    Calls to a node share a channel until one of them finds it broken. The next call dials a new
    one, since the old would refuse calls for the length of its backoff even after the node is back.
    """

    def __init__(self, address: str | Sequence[str], label: str, security: Security | None) -> None:
        self.nodes = Nodes(parse_addresses(address))
        self.address = ",".join(self.nodes.given)
        if not isinstance(security, Security | None):
            raise TypeError(f"security must be a Security, not {type(security).__name__}")
        self.security = security or Security()
        self.closed = False
        self.last_failure = ""  # Why a server was last found away, unless one has answered since.
        printable = arguments.label("label", label)
        self._headers = [("baton-client", printable)] if label else []
        self._lock = threading.Lock()
        self._current: dict[str, Connection] = {}  # By address. New calls use these.
        # Whoever takes one out closes its channel. Under gevent, gRPC miscounts a second closing.
        self._open: set[Connection] = set()
        self._calls: dict[grpc.Call, Connection] = {}

    def __del__(self) -> None:
        if not sys.is_finalizing():
            process.note_end_of_use(self)

    def check_usable(self) -> None:
        if self.closed:
            raise Unavailable("the client is closed")
        if obstacle := process.obstacle():
            raise obstacle

    def close(self) -> Future[None]:
        self.closed = True
        done: Future[None] = Future()
        # With an obstacle, the socket is the parent's, or is about to close with the process.
        with suppress(RuntimeError):  # Python 3.12 starts no thread in an `atexit` function.
            if not process.obstacle():
                threads.aside(lambda: self._shut_down(done))
                return done
        done.set(None)
        return done

    def start(
        self, target: Target, method: str, messages: Iterator[bytes] | bytes
    ) -> tuple[grpc.Call, Connection]:
        with self._lock:
            self.check_usable()
            connection = self._connect(target.address)
            headers = self._headers.copy()
            if token := connection.credentials.token:
                headers.append(("authorization", f"Bearer {token}"))
            if target.header is not Route.ANY:
                headers.append(("baton-route", target.header.value))
            channel = connection.channel
            shape = channel.unary_stream if isinstance(messages, bytes) else channel.stream_stream
            call = shape(f"/baton.v1.{method}")(messages, metadata=headers)
            self._calls[call] = connection
            connection.add(call, probe=self.nodes.is_cluster)
        return call, connection

    def finish(self, call: grpc.Call) -> None:
        call.cancel()
        with self._lock:
            connection = self._calls.pop(call)
            connection.remove(call)
            is_current = self._current.get(connection.address) is connection
            if is_current and (call.code() in _SPOILS_CHANNEL or connection.went_silent):
                del self._current[connection.address]
                is_current = False
            if is_current or connection.calls or connection not in self._open:
                return
            self._open.remove(connection)
        connection.channel.close()

    def _connect(self, address: str) -> Connection:
        """Replaces a connection that no call uses, unless its credentials are up to date."""
        connection = self._current.get(address)
        # With no call on it, gRPC could replace its socket without our knowing.
        if connection is not None and connection.calls:
            return connection
        try:
            latest = credentials.load(self.security, address)
        except InvalidArgument as error:
            if address in self.nodes.given:
                raise
            raise Unavailable(str(error)) from None  # Another node may forward to this one.
        if connection is not None:
            if latest == connection.credentials:
                return connection
            self._open.remove(self._current.pop(address))
            connection.channel.close()
        connection = self._current[address] = Connection(address, self.security, latest)
        self._open.add(connection)
        return connection

    def _shut_down(self, done: Future[None]) -> None:
        try:
            with self._lock:
                connections, self._open, self._current = self._open, set(), {}
                calls = list(self._calls)
            for call in calls:
                call.cancel()
            for connection in connections:
                connection.channel.close()
        finally:
            process.note_end_of_use(self)
            done.set(None)


class Rpc:
    """One call to one node. A thread of ours reads it, and any thread or finalizer may cancel it.

    It goes to the present target of its route, unless it is given one, and reports how it fared.
    It starts at `not_before`, except that a cluster's search for a node has pauses of its own.
    """

    def __init__(
        self,
        endpoint: Endpoint,
        route: Route | Target,
        method: str,
        messages: Iterator[bytes] | bytes,
        not_before: float = 0,
    ) -> None:
        endpoint.check_usable()
        green_threads.prepare_grpc()
        process.note_use(endpoint)
        self.refused = False  # The server ended it, after all its answers, and gave a reason.
        self._cancelled = False
        self._endpoint = endpoint
        self._route = route
        self._method = method
        self._messages = messages
        self._not_before = not_before
        self._call: grpc.Call | None = None

    def read(self) -> Generator[bytes, None, None]:
        """Makes the call and yields its responses. Raises an Error if it fails."""
        if isinstance(self._route, Target):
            return self._read_from(self._route, self._not_before)
        return self._read_and_report(self._route)

    def cancel(self) -> None:
        self._cancelled = True
        if (call := self._call) is not None and not process.obstacle():
            with suppress(RuntimeError):  # The interpreter is exiting, which ends the call too.
                threads.aside(call.cancel)

    def _read_and_report(self, route: Route) -> Generator[bytes, None, None]:
        nodes = self._endpoint.nodes
        if pause := nodes.pause(route):
            time.sleep(pause)
        target = nodes.target(route)
        not_before = 0 if nodes.is_cluster else self._not_before
        answered = False
        try:
            with closing(self._read_from(target, not_before)) as messages:
                for message in messages:
                    if not answered:
                        answered = True
                        nodes.note_answer(route, target)
                    yield message
        except Unavailable as error:
            if self._cancelled or self._endpoint.closed:
                raise
            nodes.note_failure(route, target, error)
            if route is Route.LEADER and nodes.is_cluster and not answered:
                cause = f"found no leader through {self._endpoint.address}: {error}"
                raise unavailable(cause, error._server_away, error.leader) from None
            raise

    def _read_from(self, target: Target, not_before: float) -> Generator[bytes, None, None]:
        if (pause := not_before - time.monotonic()) > 0:
            time.sleep(pause)
        try:
            call, connection = self._endpoint.start(target, self._method, self._messages)
        except (RuntimeError, ValueError) as error:  # Or the caller would wait for ever.
            raise Unavailable(f"could not call {target.address!r}: {error}") from None
        self._call = call
        try:
            if self._cancelled:  # Before there was a call to cancel.
                call.cancel()
            for message in call:
                connection.heard = True
                self._endpoint.last_failure = ""
                yield message
        except grpc.RpcError:
            raise self._noted(self._failure_of(call, connection)) from None
        finally:
            self._call = None
            self._endpoint.finish(call)

    def _noted(self, failure: Error) -> Error:
        if isinstance(failure, Unavailable) and not self._cancelled:
            self._endpoint.last_failure = failure.message
        return failure

    def _failure_of(self, call: grpc.Call, connection: Connection) -> Error:
        if self._endpoint.closed:
            return Unavailable("the client is closed")
        trailer = dict(call.trailing_metadata() or ()).get("grpc-status-details-bin", b"")
        with suppress(DecodeError):
            status = status_details_pb2.StatusDetails.FromString(trailer)
            for detail in status.details:
                if detail.Unpack(error := pb.Error()):
                    # When gRPC drops unread answers it replaces the message, but not the details.
                    self.refused = status.message == call.details()
                    failure = responses.error(error)
                    if isinstance(failure, Unavailable):
                        failure._server_away = True
                    return failure
        reason = "it has gone silent" if connection.went_silent else call.details()
        cause = credentials.explain(self._endpoint.security, reason or call.code().name)
        lasting = call.code() in _LASTING or credentials.is_certain_mismatch(cause)
        return unavailable(f"no answer from {connection.address}: {cause}", server_away=not lasting)


def unavailable(message: str, server_away: bool, leader: str | None = None) -> Unavailable:
    error = Unavailable(message, leader=leader)
    error._server_away = server_away
    return error
