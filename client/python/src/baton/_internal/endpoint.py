"""All use of gRPC's channels and calls.

None of gRPC's code runs on a caller's thread. A KeyboardInterrupt in the middle of it would leave
its locks held or its count of calls wrong, and the channel would hang.
"""

import os
import sys
import threading
from collections.abc import Generator, Iterator
from contextlib import suppress

import grpc
from google.protobuf.message import DecodeError

from ..errors import Error, Unavailable
from ..security import Security
from ..v1 import baton_pb2 as pb
from ..v1 import status_details_pb2
from . import arguments, credentials, green_threads, process, responses, threads
from .address import parse_address
from .credentials import Credentials
from .waiting import Future

_KEEPALIVE_MS = 10_000  # As the server expects.

_CHANNEL_OPTIONS = (
    ("grpc.use_local_subchannel_pool", 1),  # Or channels would share a socket, and its backoff.
    ("grpc.enable_http_proxy", 0),  # It would capture even loopback.
    ("grpc.enable_retries", 0),  # Only we know what is safe to repeat.
    ("grpc.max_reconnect_backoff_ms", 1000),  # For a channel that broke with no call to see it.
    ("grpc.http2.bdp_probe", 0),  # Or a slow reader's window grows to tens of megabytes.
    ("grpc.keepalive_time_ms", _KEEPALIVE_MS),
    ("grpc.keepalive_timeout_ms", _KEEPALIVE_MS),
    ("grpc.http2.ping_timeout_ms", _KEEPALIVE_MS),  # Newer versions go by this, a minute if unset.
    ("grpc.http2.max_pings_without_data", 0),
    # The largest value, the one that it replaced, and a page beside them.
    ("grpc.max_receive_message_length", 16 << 20),
)

# After these, another connection may fare better: with the server back, a new token, or room.
_SPOILS_CHANNEL = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.UNAUTHENTICATED,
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
    """One server, and the calls in progress to it. Any thread may use it.

    Calls share a channel until one of them finds it broken. The next call dials a new one, since
    the old would refuse calls for the length of its backoff even after the server is back.
    """

    def __init__(self, address: str, label: str, security: Security | None) -> None:
        self.address = parse_address(address).target
        if not isinstance(security, Security | None):
            raise TypeError(f"security must be a Security, not {type(security).__name__}")
        self.security = security or Security()
        self.closed = False
        printable = arguments.label("label", label)
        self._headers = [("baton-client", printable)] if label else []
        self._lock = threading.Lock()
        self._channel: grpc.Channel | None = None
        self._credentials: Credentials | None = None  # The channel's.
        self._calls: dict[grpc.Call, grpc.Channel] = {}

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

    def start(self, method: str, messages: Iterator[bytes] | bytes) -> grpc.Call:
        with self._lock:
            self.check_usable()
            # With no call on it, gRPC could replace its connection without our knowing.
            if self._channel not in self._calls.values():
                self._dial(credentials.load(self.security, self.address))
            channel = self._channel
            assert channel is not None and self._credentials is not None
            token = self._credentials.token
            headers = self._headers + ([("authorization", f"Bearer {token}")] if token else [])
            shape = channel.unary_stream if isinstance(messages, bytes) else channel.stream_stream
            call = shape(f"/baton.v1.{method}")(messages, metadata=headers)
            self._calls[call] = channel
        return call

    def finish(self, call: grpc.Call) -> None:
        call.cancel()
        with self._lock:
            channel = self._calls.pop(call)
            if channel is self._channel and call.code() in _SPOILS_CHANNEL:
                self._channel = None
            unused = channel is not self._channel and channel not in self._calls.values()
        if unused:
            channel.close()

    def _dial(self, latest: Credentials) -> None:
        """Replaces the channel, which no call uses, unless it is there and up to date."""
        if self._channel is not None:
            if latest == self._credentials:
                return
            stale, self._channel = self._channel, None
            stale.close()
        self._credentials = latest
        if not self.security.uses_tls:
            self._channel = grpc.insecure_channel(self.address, _CHANNEL_OPTIONS)
            return
        tls = grpc.ssl_channel_credentials(latest.authorities, latest.key, latest.chain)
        name = self.security.server_name
        naming = (("grpc.ssl_target_name_override", name),) if name else ()
        self._channel = grpc.secure_channel(self.address, tls, _CHANNEL_OPTIONS + naming)

    def _shut_down(self, done: Future[None]) -> None:
        try:
            with self._lock:
                channel, self._channel = self._channel, None
                calls = list(self._calls)
            for call in calls:
                call.cancel()
            if channel is not None:
                channel.close()
        finally:
            process.note_end_of_use(self)
            done.set(None)


class Rpc:
    """One call. A thread of ours reads it, and any thread or finalizer may cancel it."""

    def __init__(self, endpoint: Endpoint, method: str, messages: Iterator[bytes] | bytes) -> None:
        endpoint.check_usable()
        green_threads.prepare_grpc()
        process.note_use(endpoint)
        self.refused = False  # The server ended it, after all its answers, and gave a reason.
        self._cancelled = False
        self._endpoint = endpoint
        self._method = method
        self._messages = messages
        self._call: grpc.Call | None = None

    def read(self) -> Generator[bytes, None, None]:
        """Makes the call and yields its responses. Raises an Error if it fails."""
        try:
            call = self._call = self._endpoint.start(self._method, self._messages)
        except (RuntimeError, ValueError) as error:  # Or the caller would wait for ever.
            raise Unavailable(f"could not call {self._endpoint.address!r}: {error}") from None
        try:
            if self._cancelled:  # Before there was a call to cancel.
                call.cancel()
            yield from call
        except grpc.RpcError:
            raise self._failure_of(call) from None
        finally:
            self._call = None
            self._endpoint.finish(call)

    def cancel(self) -> None:
        self._cancelled = True
        if (call := self._call) is not None and not process.obstacle():
            with suppress(RuntimeError):  # The interpreter is exiting, which ends the call too.
                threads.aside(call.cancel)

    def _failure_of(self, call: grpc.Call) -> Error:
        if self._endpoint.closed:
            return Unavailable("the client is closed")
        trailer = dict(call.trailing_metadata() or ()).get("grpc-status-details-bin", b"")
        with suppress(DecodeError):
            status = status_details_pb2.StatusDetails.FromString(trailer)
            for detail in status.details:
                if detail.Unpack(error := pb.Error()):
                    # When gRPC drops unread answers it replaces the message, but not the details.
                    self.refused = status.message == call.details()
                    return responses.error(error)
        cause = credentials.explain(self._endpoint.security, call.details() or call.code().name)
        return Unavailable(f"no answer from {self._endpoint.address}: {cause}")
