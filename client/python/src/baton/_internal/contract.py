"""Makes the message classes of `baton.v1` from the descriptors that the build puts there.

protoc's own Python output refuses any protobuf older than that protoc, so a wheel would depend on
the machine that built it. Descriptors suit every version.
"""

import importlib
from typing import Any

from google.protobuf import descriptor_pool
from google.protobuf.descriptor_pb2 import FileDescriptorSet
from google.protobuf.internal import builder


def define(module: dict[str, Any], descriptor_set: bytes) -> None:
    """Fills a module's globals from a FileDescriptorSet of one file."""
    (file,) = FileDescriptorSet.FromString(descriptor_set).file
    for path in file.dependency:
        importlib.import_module(path.removesuffix(".proto").replace("/", ".") + "_pb2")
    descriptor = descriptor_pool.Default().AddSerializedFile(file.SerializeToString())
    module["DESCRIPTOR"] = descriptor
    builder.BuildMessageAndEnumDescriptors(descriptor, module)
    builder.BuildTopDescriptorsAndMessages(descriptor, module["__name__"], module)
