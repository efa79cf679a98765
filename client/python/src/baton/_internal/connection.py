"""A channel to one node, and noticing that the node has stopped without hanging up."""

import threading
from functools import partial

import grpc

from ..security import Security
from . import threads
from .credentials import Credentials

_KEEPALIVE_MS = 10_000  # As the server expects.

# Keepalives take 20 s to find a paused leader, and by then its successor has ended our leases.
_PROBE_AFTER_SECONDS = 1.0
_PROBE_SECONDS_MAX = 2.0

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


class Connection:
    """Its Endpoint's lock guards `add` and `remove`."""

    def __init__(self, address: str, security: Security, credentials: Credentials) -> None:
        self.address = address
        self.credentials = credentials
        self.channel = _open_channel(address, security, credentials)
        self.calls: set[grpc.Call] = set()
        self.heard = False  # Whoever reads a message sets it, and the probing thread clears it.
        self.went_silent = False  # That is why its calls were cancelled.
        self._unused: threading.Event | None = None  # Ends the probing thread, if there is one.

    def add(self, call: grpc.Call, probe: bool) -> None:
        """With `probe`, all calls are cancelled if the node falls silent."""
        self.calls.add(call)
        if probe and self._unused is None:
            self._unused = threading.Event()
            threads.start_daemon("baton-probe", partial(self._probe_until, self._unused))

    def remove(self, call: grpc.Call) -> None:
        self.calls.remove(call)
        if not self.calls and self._unused is not None:
            self._unused.set()
            self._unused = None

    def _probe_until(self, unused: threading.Event) -> None:
        while not unused.wait(_PROBE_AFTER_SECONDS):
            if not self.heard and self._probe_times_out() and not self.heard:
                self.went_silent = True
                for call in self.calls.copy():
                    call.cancel()
            self.heard = False

    def _probe_times_out(self) -> bool:
        """A call of its own, since a stream's requests may rightly be held back."""
        try:
            self.channel.unary_unary("/grpc.health.v1.Health/Check")(b"", _PROBE_SECONDS_MAX)
        except grpc.RpcError as error:
            return bool(error.code() == grpc.StatusCode.DEADLINE_EXCEEDED)
        except ValueError:  # The channel has been closed.
            pass
        return False


def _open_channel(address: str, security: Security, credentials: Credentials) -> grpc.Channel:
    if not security.uses_tls:
        return grpc.insecure_channel(address, _CHANNEL_OPTIONS)
    tls = grpc.ssl_channel_credentials(credentials.authorities, credentials.key, credentials.chain)
    name = security.server_name
    naming = (("grpc.ssl_target_name_override", name),) if name else ()
    return grpc.secure_channel(address, tls, _CHANNEL_OPTIONS + naming)
