"""A transaction with its retry loop from gRPC's generated stubs alone, without Baton's package.

Threads increment one key by reading and writing it, and no increment is lost. The same steps work
in any language. From the repository's root:

    mkdir -p stubs/baton && touch stubs/baton/__init__.py
    protoc -Iproto --python_out=stubs --grpc_out=stubs proto/baton/v1/baton.proto \\
        --plugin=protoc-gen-grpc="$(command -v grpc_python_plugin)"
    PYTHONPATH=stubs python3 examples/stock_stubs.py [ADDRESS]
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue

import grpc

from baton.v1 import baton_pb2 as pb
from baton.v1.baton_pb2_grpc import BatonStub

KEY = b"example/stubs/counter"
INCREMENTS = 100
RETRYABLE = (pb.ERROR_CODE_CONFLICT, pb.ERROR_CODE_DEADLOCK, pb.ERROR_CODE_SNAPSHOT_TOO_OLD)


class Failure(Exception):
    def __init__(self, error: pb.Error) -> None:
        super().__init__(error.message)
        self.error = error


def try_increment(stub: BatonStub, retry_token: bytes) -> None:
    requests: SimpleQueue[pb.Request | None] = SimpleQueue()
    responses = stub.Transact(iter(requests.get, None))

    def ask(request: pb.Request) -> pb.Response:
        requests.put(request)
        response: pb.Response = next(responses)
        if response.HasField("error"):
            raise Failure(response.error)
        return response

    try:
        ask(pb.Request(begin=pb.BeginRequest(retry_token=retry_token)))
        count = int(ask(pb.Request(get=pb.GetRequest(key=KEY))).get.value)
        ask(pb.Request(put=pb.PutRequest(key=KEY, value=b"%d" % (count + 1))))
        ask(pb.Request(commit=pb.Empty()))
    finally:
        requests.put(None)  # Closing the stream rolls back what has not committed.


def increment(stub: BatonStub) -> int:
    """Returns the number of retries."""
    retries, retry_token = 0, b""
    while True:
        try:
            try_increment(stub, retry_token)
            return retries
        except Failure as failure:
            if failure.error.code not in RETRYABLE:
                raise
            # With the token, the next try queues for the key that this one lost on.
            retries, retry_token = retries + 1, failure.error.retry_token


def main() -> None:
    address = sys.argv[1] if len(sys.argv) > 1 else "127.0.0.1:7420"
    with grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
        stub = BatonStub(channel)
        stub.Put(pb.PutRequest(key=KEY, value=b"0"))
        with ThreadPoolExecutor(8) as threads:
            retries = list(threads.map(increment, [stub] * INCREMENTS))
        count = int(stub.Get(pb.GetRequest(key=KEY)).value)

    print(f"{count} increments took {sum(retries)} retries, at most {max(retries)} each")
    assert count == INCREMENTS


if __name__ == "__main__":
    main()
