"""From a client's Security to what a new connection presents.

Failures are InvalidArgument, and never show a token or a key.
"""

import codecs
import os
import re
import ssl
from dataclasses import dataclass
from typing import TypeAlias

from ..errors import InvalidArgument
from ..security import Security
from .address import parse_address

_Path: TypeAlias = str | os.PathLike[str]

_TOKEN_KIB_MAX = 4  # Servers drop a call whose headers pass 8 KiB.
_PEM_KIB_MAX = 4096
_HEADER_WORD = re.compile(rb"[!-~]+")

# In gRPC's reasons for a failed handshake.
_MISNAMED = re.compile("not in peer certificate|hostname verification check failed", re.IGNORECASE)
_UNTRUSTED = re.compile("certificate.verify.failed", re.IGNORECASE)
_NOT_TLS = re.compile("wrong.version.number", re.IGNORECASE)


@dataclass(frozen=True, slots=True, repr=False)
class Credentials:
    """Checked, since gRPC would only log what is wrong with them."""

    authorities: bytes | None
    chain: bytes | None
    key: bytes | None
    token: str | None


def load(security: Security, address: str) -> Credentials:
    """Reads the files anew."""
    cert_file, key_file, name = security.cert_file, security.key_file, security.server_name
    if cert_file is not None and key_file is None:
        raise InvalidArgument("the client certificate was given without its key")
    if key_file is not None and cert_file is None:
        raise InvalidArgument("the client key was given without its certificate")
    if name is not None and not _HEADER_WORD.fullmatch(name.encode(errors="surrogatepass")):
        raise InvalidArgument(f"the TLS server name {name!r} is not a host's name")

    authorities = chain = key = None
    if security.ca_file is not None:
        authorities = _read_certificates("CA", security.ca_file)
    if cert_file is not None and key_file is not None:
        chain = _read_certificates("client certificate", cert_file)
        key = _read_key(key_file, cert_file)
    return Credentials(authorities, chain, key, _token(security, address))


def explain(security: Security, reason: str) -> str:
    """gRPC's reason for a failed call, with the mismatch of TLS that it points to, if any."""
    if not reason.startswith("failed to connect"):
        return reason
    hung_up = re.search("Socket closed|reset by peer|Broken pipe|TSI_", reason)
    if not security.uses_tls:
        likely = "the server hung up, as one that needs TLS would" if hung_up else ""
    elif _MISNAMED.search(reason):
        likely = "the server's certificate is for another name"
    elif _UNTRUSTED.search(reason):
        likely = "the server's certificate has expired, or this client does not trust its authority"
    elif _NOT_TLS.search(reason) or "handshake read failed" in reason.lower():
        likely = "it seems that the server does not use TLS"
    elif hung_up and security.cert_file is None:
        likely = "the server hung up, as one that needs a client certificate would"
    elif hung_up:
        likely = "the server hung up, as one that does not trust the client certificate would"
    else:
        likely = ""
    return f"{likely} ({reason})" if likely else reason


def is_certain_mismatch(reason: str) -> bool:
    """A mere hang-up is not: a proxy does that too, while the server behind it restarts."""
    return any(sign.search(reason) for sign in (_MISNAMED, _UNTRUSTED, _NOT_TLS))


def _token(security: Security, address: str) -> str | None:
    if security.token_file is None and not security.token:
        return None
    if not security.uses_tls and not parse_address(address).loopback:
        raise InvalidArgument(f"will not send a token in the clear to {address}, which is beyond "
                              "loopback; use TLS")
    if security.token_file is None:
        source, token = "the token", str(security.token).encode(errors="surrogatepass")
    else:
        source = _name("token", security.token_file)
        token = _read("token", security.token_file, _TOKEN_KIB_MAX)
    token = token.strip()
    if not token:
        raise _refusal(source, "it is blank")
    if len(token) > _TOKEN_KIB_MAX << 10:
        raise _refusal(source, f"it is larger than {_TOKEN_KIB_MAX}KiB")
    if not _HEADER_WORD.fullmatch(token):  # gRPC would refuse it, and show it.
        raise _refusal(source, "a token is one word of printable ASCII")
    return token.decode()


def _read_certificates(purpose: str, path: _Path) -> bytes:
    pem = _read(purpose, path, _PEM_KIB_MAX)
    try:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(cadata=pem.decode("ascii", errors="ignore"))
    except (ssl.SSLError, ValueError):
        raise _refusal(_name(purpose, path), "it does not hold whole certificates in PEM") from None
    return pem


def _read_key(path: _Path, cert_file: _Path) -> bytes:
    pem = _read("client key", path, _PEM_KIB_MAX)
    try:
        # Without a password, OpenSSL would ask for one on the terminal.
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_cert_chain(cert_file, path, password="")
    except OSError as error:
        mismatch = re.search("MISMATCH|NO_CERTIFICATE_ASSIGNED", str(error))
        cause = ("it is not the key of the client certificate" if mismatch
                 else "it does not hold a private key in PEM, without a passphrase")
        raise _refusal(_name("client key", path), cause) from None
    return pem


def _read(purpose: str, path: _Path, kib_max: int) -> bytes:
    try:
        with open(path, "rb") as file:
            content = file.read((kib_max << 10) + 1)
    except (OSError, ValueError) as error:
        raise _refusal(_name(purpose, path), getattr(error, "strerror", str(error))) from None
    if len(content) > kib_max << 10:
        raise _refusal(_name(purpose, path), f"it is larger than {kib_max}KiB")
    return content.removeprefix(codecs.BOM_UTF8)


def _name(purpose: str, path: _Path) -> str:
    return f"the {purpose} file {os.fspath(path)!r}"


def _refusal(source: str, cause: str) -> InvalidArgument:
    return InvalidArgument(f"could not use {source}: {cause}")
