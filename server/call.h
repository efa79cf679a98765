#pragma once

// What all kinds of gRPC call have in common. Includes gRPC, so few files may include this.

#include <google/protobuf/descriptor.h>
#include <grpcpp/impl/codegen/proto_utils.h>
#include <grpcpp/server_context.h>
#include <grpcpp/support/async_stream.h>
#include <grpcpp/support/byte_buffer.h>

#include <algorithm>
#include <chrono>
#include <coroutine>
#include <optional>
#include <stop_token>
#include <string>
#include <utility>

#include "base/error.h"
#include "proto/buffers.h"
#include "proto/convert.h"
#include "proto/grpc_status.h"
#include "server/received.h"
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

  // A call with one message is admitted before that is read, so a second Admit tells the outcome.
  Status Admit(Kind kind) {
    if (!admission_) {
      return admission_.emplace(
          Admission::Admit(kind, {context.peer(), Header("authorization"), Header("baton-client"),
                                  HeaderBytes(), DeadlineOf(context.raw_deadline())}));
    }
    BATON_TRY(*admission_);
    // Its token may have gone meanwhile. Health and Admin answer even while the server drains.
    const bool refused = kind == Kind::kData || (kind == Kind::kAdmin && !worker.draining());
    return refused ? why_stopped() : Status();
  }

  // For a call that is one request, and so has nothing to wait for while the server recovers.
  Status AdmitIfOpen() {
    BATON_TRY(Admit(Kind::kData));
    return worker.CheckOpen();
  }

  // Counts `bytes` of reply against the connection until the operation under way has ended.
  Task<bool> AwaitSent(Completion& operation, std::size_t bytes) {
    const Holding buffered(share(), Resource::kBufferBytes, bytes);
    const Holding unsent(share(), Resource::kReplyBytes, bytes);
    SetWriting(bytes + 1);
    const bool sent = co_await operation.Wait();
    SetWriting(0);
    if (bytes > Share::kModestBytes) worker.reply_line().Advance();
    co_return sent;
  }

  grpc::ServerContext context;

 private:
  std::string_view Header(const char* name) const {
    const auto found = context.client_metadata().find(name);
    if (found == context.client_metadata().end()) return {};
    return {found->second.data(), found->second.size()};
  }

  std::size_t HeaderBytes() const {
    constexpr std::size_t kOverheadBytes = 32;  // As HTTP/2 counts them.
    std::size_t bytes = 0;
    for (const auto& [name, value] : context.client_metadata()) {
      bytes += kOverheadBytes + name.size() + value.size();
    }
    return bytes;
  }

  static Instant DeadlineOf(gpr_timespec deadline) {
    const gpr_timespec left = gpr_convert_clock_type(deadline, GPR_TIMESPAN);
    const std::chrono::seconds seconds(left.tv_sec);
    if (seconds > std::chrono::years(1)) return Instant::max();
    return Clock::System().Now() + std::max(seconds, std::chrono::seconds(-1)) +
           std::chrono::nanoseconds(left.tv_nsec);
  }

  void Complete(bool ok) override {
    if (context.IsCancelled()) Stop(ClientGone());
    Completion::Complete(ok);
  }

  void Sever() override { context.TryCancel(); }

  Worker::Count counted_;
  std::optional<Status> admission_;
};

// A generated service whose calls carry bytes. With typed calls, gRPC would report a malformed
// message as the end of its stream, or as an internal error.
//
// To gRPC all its methods are streams, which is the same on the wire. It would otherwise keep a
// call to itself until the whole message had come, however long that took and whoever sent it.
template <typename Generated>
class RawService final : public Generated::Service {
 public:
  RawService() {
    for (int i = 0; i < Descriptor().method_count(); ++i) {
      this->MarkMethodStreamed(i, nullptr);
      this->MarkMethodRaw(i);
    }
  }

  int MethodIndex(const std::string& name) const {
    return Descriptor().FindMethodByName(name)->index();
  }

  using Generated::Service::RequestAsyncBidiStreaming;

 private:
  static const google::protobuf::ServiceDescriptor& Descriptor() {
    return *google::protobuf::DescriptorPool::generated_pool()->FindServiceByName(
        Generated::service_full_name());
  }
};

using Transport = grpc::ServerAsyncReaderWriter<grpc::ByteBuffer, grpc::ByteBuffer>;

// The status to end a call with. Also sets the trailer that names the code.
inline grpc::Status Conclude(Call& call, const Status& status) {
  if (!status.ok()) {
    call.context.AddTrailingMetadata("baton-code", std::string(CodeName(status.code())));
  }
  return wire::ToGrpc(status);
}

}  // namespace baton::server
