#pragma once

// Accepting and finishing the calls that carry one request. Includes gRPC.

#include <string>
#include <type_traits>
#include <utility>

#include "server/services.h"

namespace baton::server {

using Writer = Transport;

// A unary call's serialized response, or its failure.
struct Reply {
  Reply(const google::protobuf::MessageLite& message) : bytes(message.SerializeAsString()) {}
  Reply(std::string encoded) : bytes(std::move(encoded)) {}
  Reply(Status error) : failure(std::move(error)) {}
  Reply(grpc::Status status) : foreign_failure(std::move(status)) {}

  std::string bytes;
  Status failure;
  grpc::Status foreign_failure;  // As another protocol than ours prescribes it.
};

using UnaryHandler = Task<Reply> (*)(Services&, Call&, Received&);
// Writes any number of messages, and gives the call's status.
using StreamHandler = Task<grpc::Status> (*)(Call&, const Received&, Writer&);

template <typename Service>
inline constexpr bool kIsHealth = std::is_same_v<Service, decltype(Services::health)>;

// Reads nothing from a caller who is refused. The handler learns of that from its own Admit.
inline Task<Received> AdmitAndRead(Call& call, Call::Kind kind, Transport& transport) {
  grpc::ByteBuffer request;
  if (call.Admit(kind).ok()) {
    Completion read;
    call.SetAwaitingMessage(true);
    transport.Read(&request, read.tag());
    co_await read.Wait();
    call.SetAwaitingMessage(false);
  }
  co_return Received(request, kind == Call::Kind::kData ? wire::kRequestMessageBytesMax : kKiB);
}

template <typename Service>
Detached ServeUnary(Services& services, Service& service, Worker& worker, int method,
                    UnaryHandler handle) {
  Call::Kind kind = kIsHealth<Service> ? Call::Kind::kHealthCheck : Call::Kind::kData;
  if (std::is_same_v<Service, decltype(Services::admin)>) kind = Call::Kind::kAdmin;
  Call call(worker);
  Transport transport(&call.context);
  Completion step;
  service.RequestAsyncBidiStreaming(method, &call.context, &transport, worker.queue(),
                                    worker.queue(), step.tag());
  const bool arrived = co_await step.Wait();
  if (!arrived) co_return;
  ServeUnary(services, service, worker, method, handle);

  Received received = co_await AdmitAndRead(call, kind, transport);
  const Worker::Count served(worker.calls_served);
  Reply reply = co_await handle(services, call, received);
  received.Clear();  // The client can put off the end of the call for as long as it likes.
  const grpc::Status status =
      reply.failure.ok() ? reply.foreign_failure : Conclude(call, reply.failure);
  if (status.ok()) {
    transport.WriteAndFinish(wire::ToBuffer(reply.bytes), {}, status, step.tag());
  } else {
    transport.Finish(status, step.tag());
  }
  const std::size_t bytes = reply.bytes.size();
  std::string().swap(reply.bytes);
  reply.failure = {};
  if (call.admitted()) {
    co_await call.AwaitSent(step, bytes);
  } else {
    co_await step.Wait();
  }
  co_await call.Wait();
}

template <typename Service>
Detached ServeStreaming(Service& service, Worker& worker, int method, StreamHandler handle) {
  constexpr Call::Kind kKind = kIsHealth<Service> ? Call::Kind::kHealthWatch : Call::Kind::kData;
  Call call(worker);
  Transport transport(&call.context);
  Completion step;
  service.RequestAsyncBidiStreaming(method, &call.context, &transport, worker.queue(),
                                    worker.queue(), step.tag());
  const bool arrived = co_await step.Wait();
  if (!arrived) co_return;
  ServeStreaming(service, worker, method, handle);

  Received received = co_await AdmitAndRead(call, kKind, transport);
  const Worker::Count served(worker.calls_served);
  const grpc::Status status = co_await handle(call, received, transport);
  received.Clear();
  transport.Finish(status, step.tag());
  co_await step.Wait();
  co_await call.Wait();
}

// Ends once the message is on its way. Fails if the call must end.
inline Task<Status> Write(Call& call, Writer& writer, std::string message) {
  Completion write;
  writer.Write(wire::ToBuffer(message), write.tag());
  // The caller may still hold what it was made of.
  const std::size_t bytes = 2 * std::exchange(message, {}).size();
  const bool sent = co_await call.AwaitSent(write, bytes);
  if (!sent) call.Stop(ClientGone());
  co_return call.why_stopped();
}

}  // namespace baton::server
