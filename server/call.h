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
#include "proto/buffers.h"
#include "proto/convert.h"
#include "proto/grpc_status.h"
#include "server/worker.h"

namespace baton::server {

// The end of one gRPC operation at a time: pass tag() to start it, then co_await Wait().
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

inline Status ClientGone() { return Error(Code::kAborted, "the client has gone"); }

// A call from before it arrives until gRPC is done with it, which is the completion that it is. Its
// client, its deadline and a lost connection all Stop it.
class Call final : public Completion, public Admission {
 public:
  explicit Call(Worker& home) : Admission(home), counted_(home.calls_awaited_or_served) {
    context.AsyncNotifyWhenDone(tag());
  }

  Status Admit(Kind kind) {
    return Admission::Admit(kind,
                            {context.peer(), Header("authorization"), Header("baton-client")});
  }

  // For a call that is one request, and so has nothing to wait for while the server recovers.
  Status AdmitIfOpen() {
    BATON_TRY(Admit(Kind::kData));
    return worker.CheckOpen();
  }

  // Counts `bytes` of reply against the connection until the operation under way has ended.
  Task<bool> AwaitSent(Completion& operation, std::size_t bytes) {
    const Holding unsent(share(), Resource::kBufferBytes, bytes);
    SetWriting(bytes + 1);
    const bool sent = co_await operation.Wait();
    SetWriting(0);
    co_return sent;
  }

  grpc::ServerContext context;

 private:
  std::string_view Header(const char* name) const {
    const auto found = context.client_metadata().find(name);
    if (found == context.client_metadata().end()) return {};
    return {found->second.data(), found->second.size()};
  }

  void Complete(bool ok) override {
    if (context.IsCancelled()) Stop(ClientGone());
    Completion::Complete(ok);
  }

  void Sever() override { context.TryCancel(); }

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

// The message of a call that has only one.
struct Received : wire::Received {
  using wire::Received::Received;

  // For calls whose requests are small by nature, and so are not counted.
  Status CheckSize(std::size_t bytes_max) const {
    if (!readable()) return wire::NotA("gRPC message");
    if (bytes().size() <= bytes_max) return {};
    return Error(Code::kTooLarge, "a request of {} bytes exceeds this call's limit of {}",
                 bytes().size(), FormatSize(bytes_max));
  }

  Status Parse(google::protobuf::MessageLite& message, std::size_t bytes_max) const {
    BATON_TRY(CheckSize(bytes_max));
    return wire::Parse(bytes(), message);
  }
};

// The status to end a call with. Also sets the trailer that names the code.
inline grpc::Status Conclude(Call& call, const Status& status) {
  if (!status.ok()) {
    call.context.AddTrailingMetadata("baton-code", std::string(CodeName(status.code())));
  }
  return wire::ToGrpc(status);
}

}  // namespace baton::server
