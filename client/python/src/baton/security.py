"""How a client proves who it is, and checks who the server is."""

import os
from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True, kw_only=True)
class Security:
    """The files are read again for each new connection, so they can be replaced in use.

    What is wrong with them fails the calls, with InvalidArgument.
    """

    tls: bool = False  # Any of the next four implies it.
    ca_file: str | os.PathLike[str] | None = None  # PEM: whom to trust, in place of the system's.
    cert_file: str | os.PathLike[str] | None = None  # PEM, with its key: for a server that asks.
    key_file: str | os.PathLike[str] | None = None
    server_name: str | None = None  # In the server's certificate, if not the address's host.
    # Without TLS, a token is sent only to loopback. The file wins if both are set.
    token: str | None = field(default=None, repr=False)
    token_file: str | os.PathLike[str] | None = None

    def __post_init__(self) -> None:
        for name in ("ca_file", "cert_file", "key_file", "server_name", "token", "token_file"):
            value = getattr(self, name)
            is_path = name.endswith("_file") and isinstance(value, os.PathLike)
            if not (value is None or is_path or isinstance(value, str)):
                raise TypeError(f"{name} must be a str, not {type(value).__name__}")

    @property
    def uses_tls(self) -> bool:
        named = (self.ca_file, self.cert_file, self.key_file, self.server_name)
        return self.tls or any(value is not None for value in named)
