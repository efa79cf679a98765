#pragma once

#include <cstdint>

#include "base/task.h"
#include "server/quota/reservation.h"
#include "server/session/call_context.h"
#include "server/session/worker.h"

namespace baton::server {

// Reserves memory for the next message of a call while that is built.
//
// Threads:  its worker's.
// Lifetime: its call outlives it.
class ReplyReservation {
 public:
  explicit ReplyReservation(CallContext& call)
      : call_(call),
        buffered_(call.quota(), Resource::kBufferBytes),
        reply_(call.quota(), Resource::kReplyBytes) {}
  ~ReplyReservation() { End(); }
  ReplyReservation(const ReplyReservation&) = delete;
  ReplyReservation& operator=(const ReplyReservation&) = delete;

  // Waits until there is room or the call is stopped, and then reserves `bytes`.
  Task<> Begin(std::uint64_t bytes) {
    End();
    if (bytes == 0) co_return;
    co_await call_.AwaitBufferRoom();
    co_await BeginInRequest(bytes);
  }

  // For a request that is charged to the buffers itself, and so must not wait for those.
  Task<> BeginInRequest(std::uint64_t bytes) {
    const auto may_go = [this, bytes] {
      return call_.HasReplyRoom(bytes) || !call_.why_stopped().ok();
    };
    co_await call_.worker.reply_queue().Await(may_go);
    buffered_.Set(bytes);
    reply_.Set(bytes);
  }

  void End() {
    if (reply_.amount() == 0) return;
    buffered_.Set(0);
    reply_.Set(0);
    call_.worker.reply_queue().WakeWaiters();
  }

 private:
  CallContext& call_;
  Reservation buffered_;
  Reservation reply_;
};

}  // namespace baton::server
