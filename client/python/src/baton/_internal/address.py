"""Where a server is. The forms are those of the C++ client, and nothing is resolved here."""

import ipaddress
import re
from collections.abc import Sequence
from dataclasses import dataclass

from ..errors import InvalidArgument

_DEFAULT_PORT = "7420"
_NAME = re.compile(r"[A-Za-z0-9._-]+")
_SCHEME = re.compile(r"dns://[^/]*/|dns:(?!//)|ipv4:|ipv6:|")
_WITH_COMMAS = ("ipv4:", "ipv6:", "unix:", "unix-abstract:")  # In these, a comma is gRPC's.


@dataclass(frozen=True, slots=True)
class Address:
    target: str  # For gRPC, which would take a missing port for 443. It parses to itself.
    # By its spelling alone. What another name resolves to may change before gRPC looks it up.
    loopback: bool


def parse_addresses(addresses: str | Sequence[str]) -> list[str]:
    """The targets of a comma-separated list or of a sequence, each once."""
    if isinstance(addresses, (str, bytes)) or not isinstance(addresses, Sequence):
        addresses = [addresses]
    items = [item for text in addresses for item in _split(text)]
    if not items:
        raise InvalidArgument("the list of addresses is empty")
    if len(items) > 1 and "" in items:
        raise InvalidArgument(f"could not use the addresses {','.join(items)!r}: one is empty")
    return list(dict.fromkeys(parse_address(item).target for item in items))


def parse_member_address(text: str) -> str | None:
    """The target of an address that a server has named, if it is a plain HOST:PORT."""
    try:
        return None if text.startswith(_WITH_COMMAS) else _host_and_port(text).target
    except ValueError:
        return None


def parse_address(text: str) -> Address:
    """Takes HOST, HOST:PORT and gRPC's own forms. gRPC would look anything else up as a name."""
    try:
        return _any_form(text)
    except ValueError as cause:
        raise InvalidArgument(f"could not use the address {text!r}: {cause}; write HOST:PORT, as "
                              "in 127.0.0.1:7420") from None


def _split(text: str) -> list[str]:
    if not isinstance(text, str):
        raise TypeError(f"address must be a str, not {type(text).__name__}")
    items = [text] if text.lstrip(" ").startswith(_WITH_COMMAS) else text.split(",")
    return [item.strip(" ") for item in items]


def _any_form(text: str) -> Address:
    if not text:
        raise ValueError("it is empty")
    if "\0" in text:
        raise ValueError("it has a zero byte")
    if text.startswith(("unix:", "unix-abstract:")):
        return Address(text, True)
    rest = _SCHEME.sub("", text, count=1)
    scheme = text.removesuffix(rest)
    if "://" in rest:
        raise ValueError("it is a URL")
    first, *others = servers = [_host_and_port(part) for part in rest.split(",")]
    # A name server of the address's own choice may say anything of localhost.
    own_resolver = scheme.startswith("dns://") and scheme != "dns:///"
    return Address(scheme + ",".join(server.target for server in servers),
                   first.loopback and not others and not own_resolver)


def _host_and_port(text: str) -> Address:
    host, port = text, _DEFAULT_PORT
    if not text.startswith("[") and text.count(":") > 1:
        host = f"[{text}]"
    elif ":" in text and not text.endswith("]"):
        host, _, port = text.rpartition(":")
    loopback = _check_host(host)
    if not re.fullmatch("0*[0-9]{1,5}", port) or not 0 < int(port) < 65536:
        raise ValueError("its port is not a number from 1 to 65535")
    return Address(f"{host}:{port}", loopback)


def _check_host(host: str) -> bool:
    """Returns whether it is loopback."""
    if not host:
        raise ValueError("it has no host")
    if host.startswith("[") and host.endswith("]"):
        try:
            return ipaddress.IPv6Address(host[1:-1]).is_loopback
        except ValueError:
            raise ValueError("its host is not an IPv6 address") from None
    if not _NAME.fullmatch(host):
        raise ValueError("its host has a character that no name has")
    if host.strip("0123456789."):
        return host == "localhost"
    try:
        return ipaddress.IPv4Address(host).is_loopback
    except ValueError:
        raise ValueError("its host is neither a name nor an IPv4 address") from None
