#pragma once

// Accepting and finishing the calls that carry one request. Includes gRPC.

#include <optional>
#include <string>
#include <utility>

#include "server/services.h"

namespace baton::server {

using Responder = grpc::ServerAsyncResponseWriter<grpc::ByteBuffer>;
using Writer = grpc::ServerAsyncWriter<grpc::ByteBuffer>;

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

using UnaryHandler = Task<Reply> (*)(Services&, Call&, const Received&);
// Writes any number of messages, and gives the call's status.
using StreamHandler = Task<grpc::Status> (*)(Call&, const Received&, Writer&);

template <typename Service>
Detached ServeUnary(Services& services, Service& service, Worker& worker, int method,
                    UnaryHandler handle) {
  Call call(worker);
  grpc::ByteBuffer request;
  Responder responder(&call.context);
  Completion step;
  service.RequestAsyncUnary(method, &call.context, &request, &responder, worker.queue(),
                            worker.queue(), step.tag());
  const bool arrived = co_await step.Wait();
  if (!arrived) co_return;
  ServeUnary(services, service, worker, method, handle);

  const Worker::Count served(worker.calls_served);
  std::optional<Received> received(request);
  const Reply reply = co_await handle(services, call, *received);
  received.reset();  // The client can put off the end of the call for as long as it likes.
  const grpc::Status status =
      reply.failure.ok() ? reply.foreign_failure : Conclude(call, reply.failure);
  responder.Finish(wire::ToBuffer(reply.bytes), status, step.tag());
  if (call.admitted()) {
    co_await call.AwaitSent(step, reply.bytes.size());
  } else {
    co_await step.Wait();
  }
  co_await call.Wait();
}

template <typename Service>
Detached ServeStreaming(Service& service, Worker& worker, int method, StreamHandler handle) {
  Call call(worker);
  grpc::ByteBuffer request;
  Writer writer(&call.context);
  Completion step;
  service.RequestAsyncServerStreaming(method, &call.context, &request, &writer, worker.queue(),
                                      worker.queue(), step.tag());
  const bool arrived = co_await step.Wait();
  if (!arrived) co_return;
  ServeStreaming(service, worker, method, handle);

  const Worker::Count served(worker.calls_served);
  std::optional<Received> received(request);
  const grpc::Status status = co_await handle(call, *received, writer);
  received.reset();
  writer.Finish(status, step.tag());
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
