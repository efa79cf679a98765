#pragma once

// The life of a call that carries one request: accept it, admit it, read the request, run a
// handler, and finish. ServeUnary and ServeStreaming each await one call, and start another of
// themselves when it arrives. A call that its handler turns down as NotLeader goes to a Forwarder.
// Includes gRPC.
//
// Threads: the worker's.

#include <optional>
#include <string>
#include <type_traits>
#include <utility>

#include "base/not_leader.h"
#include "proto/buffers.h"
#include "proto/convert.h"
#include "server/rpc/forwarder.h"
#include "server/rpc/request_message.h"
#include "server/rpc/services.h"
#include "server/session/scoped_count.h"

namespace baton::server {

// A unary call's serialized response, or its failure.
struct Reply {
  Reply(const google::protobuf::MessageLite& message) : bytes(message.SerializeAsString()) {}
  Reply(std::string encoded) : bytes(std::move(encoded)) {}
  Reply(Status error) : failure(std::move(error)) {}
  Reply(grpc::Status status) : foreign_failure(std::move(status)) {}

  std::string bytes;
  Status failure;
  grpc::Status foreign_failure;  // A plain gRPC status, as the health protocol prescribes.
};

using UnaryHandler = Task<Reply> (*)(Services&, Call&, RequestMessage&);
// Writes any number of messages, and gives the call's status.
using StreamHandler = Task<Status> (*)(Call&, const RequestMessage&, RawStream&);

template <typename Service>
inline constexpr bool kIsHealth = std::is_same_v<Service, decltype(Services::health)>;

// Reads nothing from a caller who is refused. The handler learns of that from its own Admit.
inline Task<RequestMessage> AdmitAndRead(Call& call, Call::Kind kind, RawStream& raw_stream) {
  grpc::ByteBuffer request;
  if (call.Admit(kind).ok()) {
    Completion read;
    call.SetAwaitingMessage(true);
    raw_stream.Read(&request, read.tag());
    co_await read.Wait();
    call.SetAwaitingMessage(false);
  }
  co_return RequestMessage(request,
                           kind == Call::Kind::kData ? wire::kRequestMessageBytesMax : kKiB);
}

inline const Status& FailureOf(const Reply& reply) { return reply.failure; }
inline const Status& FailureOf(const Status& status) { return status; }

// Gives what `handle` does, or nothing once the call has been passed to the leader and finished.
template <typename Service, typename Outcome, typename Handle>
Task<std::optional<Outcome>> HandleOrForward(Call& call, RawStream& raw_stream,
                                             const RequestMessage& received, int method,
                                             Forwarder::Kind effect, const Handle& handle) {
  for (std::optional<Forwarder> forwarder;;) {
    Outcome outcome = co_await handle();
    const bool needs_leader = IsNotLeader(FailureOf(outcome)) && call.admitted() &&
                              call.worker.CheckOpen().ok() && !call.has_written &&
                              !received.is_cleared();
    if (!needs_leader) co_return std::move(outcome);
    if (!forwarder) forwarder.emplace(call, raw_stream, Service::PathOf(method), effect);
    const bool has_finished = co_await forwarder->Forward(&received);
    if (has_finished) co_return std::nullopt;
  }
}

template <typename Service>
Detached ServeUnary(Services& services, Service& service, Worker& worker, int method,
                    UnaryHandler handle, Forwarder::Kind effect = Forwarder::Kind::kRead) {
  Call::Kind kind = kIsHealth<Service> ? Call::Kind::kHealthCheck : Call::Kind::kData;
  if (std::is_same_v<Service, decltype(Services::admin)>) kind = Call::Kind::kAdmin;
  Call call(worker);
  RawStream raw_stream(&call.context);
  Completion step;
  service.RequestAsyncBidiStreaming(method, &call.context, &raw_stream, worker.queue(),
                                    worker.queue(), step.tag());
  const bool arrived = co_await step.Wait();
  if (!arrived) co_return;
  ServeUnary(services, service, worker, method, handle, effect);

  RequestMessage received = co_await AdmitAndRead(call, kind, raw_stream);
  const ScopedCount served(worker.calls_served);
  const auto run = [&] { return handle(services, call, received); };
  std::optional<Reply> handled =
      co_await HandleOrForward<Service, Reply>(call, raw_stream, received, method, effect, run);
  if (!handled) {
    co_await call.Wait();
    co_return;
  }
  Reply& reply = *handled;
  received.Clear();  // The client can put off the end of the call for as long as it likes.
  const grpc::Status status =
      reply.failure.ok() ? reply.foreign_failure : FinalStatus(call, reply.failure);
  if (status.ok()) {
    raw_stream.WriteAndFinish(wire::ToBuffer(reply.bytes), {}, status, step.tag());
  } else {
    raw_stream.Finish(status, step.tag());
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
  RawStream raw_stream(&call.context);
  Completion step;
  service.RequestAsyncBidiStreaming(method, &call.context, &raw_stream, worker.queue(),
                                    worker.queue(), step.tag());
  const bool arrived = co_await step.Wait();
  if (!arrived) co_return;
  ServeStreaming(service, worker, method, handle);

  RequestMessage received = co_await AdmitAndRead(call, kKind, raw_stream);
  const ScopedCount served(worker.calls_served);
  const auto run = [&] { return handle(call, received, raw_stream); };
  const std::optional<Status> status = co_await HandleOrForward<Service, Status>(
      call, raw_stream, received, method, Forwarder::Kind::kRead, run);
  if (status) {
    received.Clear();
    raw_stream.Finish(FinalStatus(call, *status), step.tag());
    co_await step.Wait();
  }
  co_await call.Wait();
}

// Ends once the message is on its way. Fails if the call must end.
inline Task<Status> Write(Call& call, RawStream& raw_stream, std::string message) {
  call.has_written = true;
  Completion write;
  raw_stream.Write(wire::ToBuffer(message), write.tag());
  // The caller may still hold what it was made of.
  const std::size_t bytes = 2 * std::exchange(message, {}).size();
  const bool sent = co_await call.AwaitSent(write, bytes);
  if (!sent) call.Stop(ClientGone());
  co_return call.why_stopped();
}

}  // namespace baton::server
