"""A plain gRPC client of etcd's API, which retries nothing and hides nothing."""

import queue
import subprocess
import threading
from contextlib import contextmanager
from types import SimpleNamespace

import grpc
import pytest
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from support import ROOT

PATIENCE = 12  # Seconds. Only a test that fails waits so long.
EVERYTHING = {"key": b"\0", "range_end": b"\0"}

Code = grpc.StatusCode
COMPACTED = (Code.OUT_OF_RANGE, "etcdserver: mvcc: required revision has been compacted")
FUTURE = (Code.OUT_OF_RANGE, "etcdserver: mvcc: required revision is a future revision")
DUPLICATE_KEY = (Code.INVALID_ARGUMENT, "etcdserver: duplicate key given in txn request")
TOO_LARGE = (Code.INVALID_ARGUMENT, "etcdserver: request is too large")
TOO_MANY_OPERATIONS = (Code.INVALID_ARGUMENT, "etcdserver: too many operations in txn request")
NO_LEASE = (Code.NOT_FOUND, "etcdserver: requested lease not found")
LEASE_EXISTS = (Code.FAILED_PRECONDITION, "etcdserver: lease already exists")
DENIED = (Code.PERMISSION_DENIED, "etcdserver: permission denied")


def _compile_contract():
    """Into a pool of its own, since python-etcd3 puts the same names into the default one."""
    command = ["protoc", f"-I{ROOT}/proto", "--include_imports", "-o/dev/stdout",
               *ROOT.glob("proto/etcd/*.proto")]
    files = descriptor_pb2.FileDescriptorSet.FromString(subprocess.check_output(command)).file
    pool = descriptor_pool.DescriptorPool()
    for file in files:
        pool.Add(file)
    classes = message_factory.MessageFactory(pool).GetMessages([file.name for file in files])
    services = [service for file in files
                for service in pool.FindFileByName(file.name).services_by_name.values()]
    return (SimpleNamespace(**{kind.DESCRIPTOR.name: kind for kind in classes.values()}),
            {method.name: method for service in services for method in service.methods})


pb, METHODS = _compile_contract()


def path_of(method):
    return f"/{METHODS[method].containing_service.full_name}/{method}"


def prefix(key):
    return {"key": key, "range_end": key[:-1] + bytes([key[-1] + 1])}


def put(key, value=b"", **fields):
    return pb.RequestOp(request_put=dict(key=key, value=value, **fields))


def get(key, **fields):
    return pb.RequestOp(request_range=dict(key=key, **fields))


def delete(key, **fields):
    return pb.RequestOp(request_delete_range=dict(key=key, **fields))


def nested(**fields):
    return pb.RequestOp(request_txn=pb.TxnRequest(**fields))


def unchanged(key, revision):
    return pb.Compare(key=key, target="MOD", mod_revision=revision)


@contextmanager
def refused(code, text=None):
    """The block must fail with this code and, if one is given, exactly this text."""
    with pytest.raises(grpc.RpcError) as caught:
        yield caught
    assert (caught.value.code(), caught.value.details()) == (code, text or caught.value.details())


class Client:
    """Has each RPC as a method, which takes the request's fields: `db.Put(key=b"a")`."""

    def __init__(self, address, tls=None, options=(), **metadata):
        options = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1),
                   ("grpc.max_receive_message_length", -1), *options]
        self.channel = (grpc.secure_channel(address, tls, options) if tls
                        else grpc.insecure_channel(address, options))
        self.metadata = tuple(metadata.items())

    def __getattr__(self, method):
        request = getattr(pb, METHODS[method].input_type.name)
        return lambda **fields: self.call(method, request(**fields))

    def call(self, method, request):
        return self._stub(self.channel.unary_unary, method)(
            request, timeout=PATIENCE, metadata=self.metadata)

    def begin(self, method, **fields):
        """Returns a future."""
        request = getattr(pb, METHODS[method].input_type.name)(**fields)
        return self._stub(self.channel.unary_unary, method).future(request, metadata=self.metadata)

    def open(self, method, requests):
        """Returns the responses of a streaming call, which are read only as they are asked for."""
        return self._stub(self.channel.stream_stream, method)(requests, metadata=self.metadata)

    def watches(self):
        return WatchStream(self)

    def watch(self, **fields):
        """A stream with one watch, which has been acknowledged."""
        stream = WatchStream(self)
        answer = stream.create(**fields)
        assert answer.created and not answer.canceled, answer
        return stream

    def observe(self, name):
        stream = Stream(self, "Observe")
        stream.send(name=name)
        stream.finish()
        return stream

    def renew(self, lease):
        stream = Stream(self, "LeaseKeepAlive")
        stream.send(ID=lease)
        stream.finish()
        return stream.receive()

    def write(self, key, value=b"", **fields):
        """Returns the revision."""
        return self.Put(key=key, value=value, **fields).header.revision

    def read(self, key, **fields):
        """Returns the KeyValue, or None."""
        return next(iter(self.Range(key=key, **fields).kvs), None)

    def contents(self, **fields):
        return {kv.key: kv.value for kv in self.Range(**EVERYTHING | fields).kvs}

    def revision(self, **fields):
        return self.Range(key=b"\0", **fields).header.revision

    def grant(self, ttl=3600):
        return self.LeaseGrant(TTL=ttl).ID

    def _stub(self, kind, method):
        response = getattr(pb, METHODS[method].output_type.name)
        return kind(path_of(method), lambda request: request.SerializeToString(),
                    response.FromString)


class Stream:
    """A streaming call, whose responses a thread collects."""

    def __init__(self, client, method):
        self._request = getattr(pb, METHODS[method].input_type.name)
        self._requests, self._responses = queue.SimpleQueue(), queue.SimpleQueue()
        self._call = client.open(method, iter(self._requests.get, None))
        threading.Thread(target=self._collect, daemon=True).start()

    def send(self, **fields):
        self._requests.put(self._request(**fields))

    def finish(self):
        self._requests.put(None)

    def close(self):
        self._call.cancel()

    def receive(self, timeout=PATIENCE):
        """Returns the next response, or None at a clean end."""
        response = self._responses.get(timeout=timeout)
        if isinstance(response, grpc.RpcError):
            raise response
        return response

    def _collect(self):
        try:
            for response in self._call:
                self._responses.put(response)
            self._responses.put(None)
        except grpc.RpcError as error:
            self._responses.put(error)
        self.finish()


class WatchStream(Stream):
    # etcd ignores a progress request that comes while a watch catches up, and Baton must not.
    must_ask_again = False

    def __init__(self, client):
        super().__init__(client, "Watch")

    def create(self, **fields):
        """Returns the next response, so it is for a stream on which nothing else is due."""
        self.send(create_request=pb.WatchCreateRequest(**fields))
        return self.receive()

    def events(self, count):
        events = []
        while len(events) < count:
            response = self.receive()
            assert not response.canceled, response
            events += response.events
        assert len(events) == count, events
        return events

    def ask_progress(self):
        self.send(progress_request=pb.WatchProgressRequest())

    def drain(self):
        """Asks for progress. Returns the responses that precede the answer, and its revision."""
        responses = []
        self.ask_progress()
        while True:
            try:
                response = self.receive(0.2 if self.must_ask_again else PATIENCE)
            except queue.Empty:
                assert self.must_ask_again, "a progress request was not answered"
                self.ask_progress()
                continue
            if response.watch_id == -1 and not response.created:
                assert not response.events and not response.canceled, response
                return responses, response.header.revision
            responses.append(response)


def changes(events):
    """Each as its key, its value or None for a delete, and its revision."""
    return [(event.kv.key, None if event.type == event.DELETE else event.kv.value,
             event.kv.mod_revision) for event in events]


def events_in(responses):
    return [event for response in responses for event in response.events]
