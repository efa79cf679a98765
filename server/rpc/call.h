#pragma once

// What all kinds of gRPC call have in common. Includes gRPC, so few files may include this.

#include <grpcpp/generic/async_generic_service.h>
#include <grpcpp/impl/codegen/proto_utils.h>

#include <algorithm>
#include <chrono>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"
#include "proto/grpc_status.h"
#include "server/quota/reservation.h"
#include "server/rpc/completion.h"
#include "server/session/call_context.h"
#include "server/session/scoped_count.h"
#include "server/session/worker.h"

namespace baton::server {

inline Status ClientGone() { return Error(Code::kAborted, "the client has gone"); }

// The CallContext of a real gRPC call. It is stopped when its client cancels it, its deadline
// passes or its connection is lost.
//
// Threads:  its worker's.
// Lifetime: from before the call arrives until gRPC is done with it, which co_await Wait() awaits.
class Call final : public Completion, public CallContext {
 public:
  explicit Call(Worker& executor)
      : CallContext(executor), counted_(executor.calls_awaited_or_served) {
    context.AsyncNotifyWhenDone(tag());
  }

  // Admits the call from its headers. A call with one request is admitted before that is read, and
  // its handler calls this again to learn the outcome.
  Status Admit(Kind kind) {
    if (!admit_status_) {
      return admit_status_.emplace(CallContext::Admit(
          kind, {Peer(), Authorization(), Header("baton-client"), Header("baton-route"),
                 HeaderBytes(), DeadlineOf(context.raw_deadline())}));
    }
    BATON_TRY(*admit_status_);
    // Its token may have gone meanwhile. Health and Admin answer even while the server drains.
    const bool refused = kind == Kind::kData || (kind == Kind::kAdmin && !worker.draining());
    return refused ? why_stopped() : Status();
  }

  // Refuses the whole call while the server recovers, so that its client knows that nothing has
  // run.
  Status AdmitIfOpen() {
    BATON_TRY(Admit(Kind::kData));
    return worker.CheckOpen();
  }

  // Counts `bytes` of reply against the connection until the operation under way has ended.
  Task<bool> AwaitSent(Completion& operation, std::size_t bytes) {
    const Reservation buffered(quota(), Resource::kBufferBytes, bytes);
    const Reservation unsent(quota(), Resource::kReplyBytes, bytes);
    SetWriting(bytes + 1);
    const bool sent = co_await operation.Wait();
    SetWriting(0);
    if (bytes > ConnectionQuota::kGuaranteedBytes) worker.reply_queue().WakeWaiters();
    co_return sent;
  }

  std::string_view Header(const char* name) const {
    const auto found = context.client_metadata().find(name);
    if (found == context.client_metadata().end()) return {};
    return {found->second.data(), found->second.size()};
  }

  // The header of that name, or else etcd's `token` in its form.
  std::string Authorization() const {
    const std::string_view own = Header("authorization");
    const std::string_view token = Header("token");
    return own.empty() && !token.empty() ? fmt::format("Bearer {}", token) : std::string(own);
  }

  grpc::GenericServerContext context;
  bool has_written = false;

 private:
  // A call that has come over no socket is the JSON gateway's, which names its own client.
  std::string Peer() const {
    std::string peer = context.peer();
    return peer.starts_with("ipv") ? peer : std::string(Header("baton-peer"));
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

  void ForceCancel() override { context.TryCancel(); }

  ScopedCount counted_;
  std::optional<Status> admit_status_;
};

// The status to end a call with. Also sets the trailer that names the code.
inline grpc::Status FinalStatus(Call& call, const Status& status) {
  if (!status.ok()) {
    call.context.AddTrailingMetadata("baton-code", std::string(CodeName(status.code())));
  }
  return wire::ToGrpc(status);
}

}  // namespace baton::server
