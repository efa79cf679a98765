#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "base/clock.h"
#include "base/units.h"
#include "baton/status.h"
#include "proto/response.h"
#include "server/quota/reservation.h"
#include "server/session/call_context.h"
#include "server/session/decoded_request.h"
#include "server/session/outbox.h"
#include "server/session/pending_request.h"
#include "server/session/resend_queue.h"

namespace baton::server {

// Follows each request of one stream from its arrival until its response leaves the outbox, and
// charges its memory to the connection's quota all that time. It runs nothing: StandaloneRunner and
// TransactionRunner do, and both report here.
//
// Threads:   its worker's.
// Lifetime:  that of its Session.
// Invariant: every accepted request is answered exactly once, and until then is charged to exactly
//            one Resource.
class RequestTracker {
 public:
  RequestTracker(CallContext& call, Outbox::Framing framing);

  // Starts to track a request. Sets `request.refusal` if it may not run.
  PendingRequest Accept(DecodedRequest& request, Instant arrived);
  // Checks a resent request as Accept does, and also that it matches the one that was shed.
  void CheckResent(DecodedRequest& request, const PendingRequest& pending,
                   std::size_t body_bytes) const;
  // Replaces the request's present charge with `bytes` of `account`.
  void Recharge(PendingRequest& pending, Resource account, std::size_t bytes);
  // Puts the response in the outbox and ends the request's charge. Returns the present time.
  Instant Answer(const PendingRequest& pending, const Status& status,
                 const wire::Answer& answer = {});
  // Likewise, for a caller that answers many at one time.
  void AnswerAt(Instant now, const PendingRequest& pending, const Status& status,
                const wire::Answer& answer);

  // The standalone requests that have been shed.
  ResendQueue& resend_queue() { return resend_queue_; }
  // Asks the client to resend as many of those as now have room to wait.
  void RequestResends();

  // Call CountBuffers after adding to the outbox.
  Outbox& outbox() { return outbox_; }
  void CountBuffers();
  bool has_message() const { return !outbox_.empty(); }
  std::string TakeMessage();

  // Whether the stream may submit another request.
  bool HasRoom() {
    // One request at a time is always allowed. The message that holds it can be freed no other way.
    if (buffered_.amount() == 0) return true;
    return unparked_bytes_ < kUnparkedBytesMax && outbox_.bytes() < kUnsentBytesMax &&
           call_.HasBufferRoom();
  }
  // Whether responses must be sent before a transaction makes another.
  bool IsOutboxFull() {
    return !outbox_.empty() && (outbox_.bytes() >= kUnsentBytesMax || !call_.HasBufferRoom());
  }

  // Requests may be shed from when the client promises to resend them until it closes the stream.
  void AllowShedding() { can_resend_ = true; }
  void Close() { closed_ = true; }
  bool may_shed() const { return can_resend_ && !closed_; }
  ParkMode park_mode() const { return may_shed() ? ParkMode::kSheddable : ParkMode::kWithPayload; }
  bool closed() const { return closed_; }

  std::size_t unanswered() const { return unanswered_; }
  std::uint64_t buffer_bytes() const { return buffered_.amount(); }
  // For the stream to end with: the outcome of its one transaction, or why requests are unanswered.
  const Status& final_status() const { return final_status_; }

 private:
  // All of an answer but its statistics. Returns the status as the client is told it.
  Status Finish(const PendingRequest& pending, const Status& status, const wire::Answer& answer);
  // For each stream, however much its connection may have.
  static constexpr std::size_t kUnparkedBytesMax = 256 * kMiB;
  static constexpr std::size_t kUnsentBytesMax = 16 * kMiB;

  void Check(DecodedRequest& request) const;
  bool IsLeftOver(const Status& failure) const;
  void Charge(const PendingRequest& pending, int sign);

  CallContext& call_;
  Worker& worker_;
  const bool in_batches_;
  Outbox outbox_;
  Reservation buffered_;  // The requests that are not parked, and the outbox.
  Reservation unsent_;    // The outbox alone.
  ResendQueue resend_queue_;

  std::size_t unanswered_ = 0;
  std::size_t unparked_bytes_ = 0;
  bool can_resend_ = false;
  bool closed_ = false;
  Status final_status_;
};

}  // namespace baton::server
