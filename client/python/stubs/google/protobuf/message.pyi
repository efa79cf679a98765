# As much of protobuf as mypy needs to check our use of messages. Debian 12 has no stubs for it.

from typing import Self

class DecodeError(Exception): ...

class Message:
    @classmethod
    def FromString(cls, serialized: bytes) -> Self: ...
    def SerializeToString(self) -> bytes: ...
