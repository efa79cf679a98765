#pragma once

// What all kinds of gRPC call have in common. Includes gRPC, so few files may include this.

#include <google/protobuf/descriptor.h>
#include <grpcpp/impl/codegen/proto_utils.h>
#include <grpcpp/server_context.h>
#include <grpcpp/support/async_stream.h>
#include <grpcpp/support/async_unary_call.h>
#include <grpcpp/support/byte_buffer.h>

#include <coroutine>
#include <stop_token>
#include <string>
#include <utility>

#include "base/error.h"
#include "proto/grpc_status.h"
#include "server/worker.h"

namespace baton::server {

// The end of one gRPC operation at a time: pass tag() to start it, then co_await Wait() for its
// `ok`.
class Completion : public Tag {
 public:
  struct Awaiter {
    bool await_ready() const { return completion->complete_; }
    void await_suspend(std::coroutine_handle<> handle) const { completion->waiter_ = handle; }
    bool await_resume() const { return completion->ok_; }

    Completion* completion;
  };

  virtual ~Completion() = default;

  Tag* tag() {
    complete_ = false;
    return this;
  }

  Awaiter Wait() { return {this}; }

 protected:
  void Complete(bool ok) override {
    complete_ = true;
    ok_ = ok;
    if (waiter_) std::exchange(waiter_, {}).resume();
  }

 private:
  std::coroutine_handle<> waiter_;
  bool complete_ = false;
  bool ok_ = false;
};

// A call from before it arrives until gRPC is done with it, which is the completion that it is.
class Call final : public Completion {
 public:
  explicit Call(Worker& home) : worker(home), counted_(home.calls_awaited_or_served) {
    context.AsyncNotifyWhenDone(tag());
  }

  Worker& worker;
  grpc::ServerContext context;
  std::stop_source cancelled;  // By the client, its deadline, or a lost connection.

 private:
  void Complete(bool ok) override {
    if (context.IsCancelled()) cancelled.request_stop();
    Completion::Complete(ok);
  }

  Worker::Count counted_;
};

// A generated service whose calls carry bytes. With typed calls, gRPC would report a malformed
// message as the end of its stream, or as an internal error.
template <typename Generated>
class RawService final : public Generated::Service {
 public:
  RawService() {
    for (int i = 0; i < Descriptor().method_count(); ++i) this->MarkMethodRaw(i);
  }

  int MethodIndex(const std::string& name) const {
    return Descriptor().FindMethodByName(name)->index();
  }

  using Generated::Service::RequestAsyncBidiStreaming;
  using Generated::Service::RequestAsyncServerStreaming;
  using Generated::Service::RequestAsyncUnary;

 private:
  static const google::protobuf::ServiceDescriptor& Descriptor() {
    return *google::protobuf::DescriptorPool::generated_pool()->FindServiceByName(
        Generated::service_full_name());
  }
};

inline Status Parse(grpc::ByteBuffer& bytes, google::protobuf::MessageLite& message) {
  if (grpc::SerializationTraits<google::protobuf::MessageLite>::Deserialize(&bytes, &message)
          .ok()) {
    return {};
  }
  return Error(Code::kInvalidArgument, "the message is not a valid {}", message.GetTypeName());
}

inline grpc::ByteBuffer ToBuffer(const std::string& bytes) {
  const grpc::Slice slice(bytes);
  return {&slice, 1};
}

inline Status ShuttingDown() { return Error(Code::kUnavailable, "the server is shutting down"); }

// The status to end a call with. Also sets the trailer that names the code.
inline grpc::Status Conclude(Call& call, const Status& status) {
  if (!status.ok()) {
    call.context.AddTrailingMetadata("baton-code", std::string(CodeName(status.code())));
  }
  return wire::ToGrpc(status);
}

}  // namespace baton::server
