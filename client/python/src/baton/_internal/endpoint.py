"""All use of gRPC's channels and calls.

None of gRPC's code runs on a caller's thread. A KeyboardInterrupt in the middle of it would leave
its locks held or its count of calls wrong, and the channel would hang.
"""

import os
import string
import threading
from collections.abc import Generator, Iterator
from contextlib import suppress
from urllib.parse import quote

import grpc
from google.protobuf.message import DecodeError

from ..errors import Error, InvalidArgument, Unavailable
from ..v1 import baton_pb2 as pb
from ..v1 import status_details_pb2
from . import arguments, responses, threads
from .waiting import Future

_KEEPALIVE_MS = 10_000  # As the server expects.
_LABEL_BYTES_MAX = 256

_CHANNEL_OPTIONS = (
    ("grpc.use_local_subchannel_pool", 1),  # Or channels would share a socket, and its backoff.
    ("grpc.enable_http_proxy", 0),  # It would capture even loopback.
    ("grpc.enable_retries", 0),  # Only we know what is safe to repeat.
    ("grpc.max_reconnect_backoff_ms", 1000),  # For a channel that broke with no call to see it.
    ("grpc.http2.bdp_probe", 0),  # Or a slow reader's window grows to tens of megabytes.
    ("grpc.keepalive_time_ms", _KEEPALIVE_MS),
    ("grpc.keepalive_timeout_ms", _KEEPALIVE_MS),
    ("grpc.http2.max_pings_without_data", 0),
)


class Endpoint:
    """One server, and the calls in progress to it. Any thread may use it.

    Calls share a channel until one of them finds it broken. The next call dials a new one, since
    the old would refuse calls for the length of its backoff even after the server is back.
    """

    def __init__(self, address: str, label: str) -> None:
        if not isinstance(address, str):
            raise TypeError(f"address must be a str, not {type(address).__name__}")
        if not address:
            raise InvalidArgument("the address is empty")
        self.address = address
        self.closed = False
        # gRPC refuses a header that is not printable ASCII.
        printable = quote(arguments.data("label", label)[:_LABEL_BYTES_MAX],
                          safe=string.punctuation + " ")
        self._headers = (("baton-client", printable),) if label else ()
        self.process: int | None = None  # The one that has made calls.
        self._lock = threading.Lock()
        self._channel: grpc.Channel | None = None
        self._calls: dict[grpc.Call, grpc.Channel] = {}

    @property
    def forked(self) -> bool:
        return self.process is not None and self.process != os.getpid()

    def check_usable(self) -> None:
        if self.closed:
            raise Unavailable("the client is closed")
        if self.forked:
            raise InvalidArgument("the client was used before this process was forked, and gRPC's "
                                  "threads do not survive that")

    def close(self) -> Future[None]:
        self.closed = True
        done: Future[None] = Future()
        if self.forked:  # The socket is the parent's.
            done.set(None)
        else:
            threads.aside(lambda: self._shut_down(done))
        return done

    def start(self, method: str, messages: Iterator[bytes] | bytes) -> grpc.Call:
        with self._lock:
            self.check_usable()
            if self._channel is None:
                self._channel = grpc.insecure_channel(self.address, _CHANNEL_OPTIONS)
            channel = self._channel
            shape = channel.unary_stream if isinstance(messages, bytes) else channel.stream_stream
            call = shape(f"/baton.v1.{method}")(messages, metadata=self._headers)
            self._calls[call] = channel
        return call

    def finish(self, call: grpc.Call) -> None:
        call.cancel()
        with self._lock:
            channel = self._calls.pop(call)
            if channel is self._channel and call.code() is grpc.StatusCode.UNAVAILABLE:
                self._channel = None
            unused = channel is not self._channel and channel not in self._calls.values()
        if unused:
            channel.close()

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
            done.set(None)


class Rpc:
    """One call. A thread of ours reads it, and any thread or finalizer may cancel it."""

    def __init__(self, endpoint: Endpoint, method: str, messages: Iterator[bytes] | bytes) -> None:
        endpoint.check_usable()
        endpoint.process = os.getpid()
        self._cancelled = False
        self._endpoint = endpoint
        self._method = method
        self._messages = messages
        self._call: grpc.Call | None = None

    def read(self) -> Generator[bytes, None, None]:
        """Makes the call and yields its responses. Raises an Error if it fails."""
        call = self._call = self._endpoint.start(self._method, self._messages)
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
        if (call := self._call) is not None and not self._endpoint.forked:
            with suppress(RuntimeError):  # The interpreter is exiting, which ends the call too.
                threads.aside(call.cancel)

    def _failure_of(self, call: grpc.Call) -> Error:
        if self._endpoint.closed:
            return Unavailable("the client is closed")
        trailer = dict(call.trailing_metadata() or ()).get("grpc-status-details-bin", b"")
        with suppress(DecodeError):
            for detail in status_details_pb2.StatusDetails.FromString(trailer).details:
                if detail.Unpack(error := pb.Error()):
                    return responses.error(error)
        cause = call.details() or call.code().name
        return Unavailable(f"no answer from {self._endpoint.address}: {cause}")
