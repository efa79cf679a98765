#include "server/session/request_tracker.h"

#include <algorithm>

#include "base/error.h"
#include "base/not_leader.h"
#include "proto/convert.h"
#include "server/access/authorize.h"
#include "server/session/handlers.h"
#include "server/session/worker.h"
#include "txn/database.h"

namespace baton::server {
namespace {

// How many keys whose next request has no room RequestResends skips before it gives up. The next
// call goes on from there.
constexpr int kKeysSkippedMax = 8;

}  // namespace

RequestTracker::RequestTracker(CallContext& call, Outbox::Framing framing)
    : call_(call),
      worker_(call.worker),
      in_batches_(framing == Outbox::Framing::kBatches),
      outbox_(framing),
      buffered_(call.quota(), Resource::kBufferBytes),
      unsent_(call.quota(), Resource::kReplyBytes) {}

PendingRequest RequestTracker::Accept(DecodedRequest& request, Instant arrived) {
  PendingRequest pending{request, arrived, call_.WaitDeadline(arrived), request.memory_bytes()};
  ++unanswered_;
  unparked_bytes_ += pending.charged_bytes;
  buffered_.Set(unparked_bytes_ + outbox_.bytes());
  Check(request);
  if (request.refusal.ok() && request.timeout_ms != 0) {
    const auto timeout = wire::DurationFromWire(request.timeout_ms);
    request.refusal = timeout.status();
    if (timeout.ok()) {
      pending.deadline = std::min(pending.deadline, worker_.database().clock().Now() + *timeout);
    }
  }
  return pending;
}

void RequestTracker::Check(DecodedRequest& request) const {
  Status& refusal = request.refusal;
  if (refusal.ok()) refusal = Authorize(call_.principal(), request.verb, request.arguments);
}

// A resent request is authorized afresh. So its contents need only fit the room reserved for it.
void RequestTracker::CheckResent(DecodedRequest& request, const PendingRequest& pending,
                                 std::size_t body_bytes) const {
  if (request.verb != pending.verb || request.transaction != pending.transaction ||
      request.body_bytes != body_bytes) {
    request.refusal =
        Error(Code::kInvalidArgument, "request {} was resent with other contents", pending.id);
  }
  Check(request);
}

void RequestTracker::Charge(const PendingRequest& pending, int sign) {
  const std::int64_t bytes = sign * static_cast<std::int64_t>(pending.charged_bytes);
  if (pending.parked()) return call_.quota().Add(pending.account, bytes);
  unparked_bytes_ += bytes;
}

void RequestTracker::Recharge(PendingRequest& pending, Resource account, std::size_t bytes) {
  Charge(pending, -1);
  pending.account = account;
  pending.charged_bytes = bytes;
  Charge(pending, 1);
  CountBuffers();
  call_.changed().Notify();
}

// The end of its stream tells the client of all that has not run, to be sent elsewhere or later.
bool RequestTracker::IsLeftOver(const Status& failure) const {
  if (!in_batches_) return false;
  if (call_.is_bound_to_lead() && IsNotLeader(failure)) return true;
  return can_resend_ && failure.code() == Code::kUnavailable &&
         call_.why_stopped().code() == Code::kUnavailable;
}

Instant RequestTracker::Answer(const PendingRequest& pending, const Status& status,
                               const wire::Answer& answer) {
  const Status told = Finish(pending, status, answer);
  const Instant now = Clock::System().Now();
  RecordAnswer(call_, pending, told, pending.arrived, now);
  return now;
}

void RequestTracker::AnswerAt(Instant now, const PendingRequest& pending, const Status& status,
                              const wire::Answer& answer) {
  RecordAnswer(call_, pending, Finish(pending, status, answer), pending.arrived, now);
}

Status RequestTracker::Finish(const PendingRequest& pending, const Status& status,
                              const wire::Answer& answer) {
  Status told = status.ok() ? status : call_.ErrorForClient(status);
  const bool is_left_over = !told.ok() && IsLeftOver(told);
  if (in_batches_ ? is_left_over : pending.commits()) final_status_ = told;
  if (!pending.silent && !is_left_over) outbox_.Add(pending.id, told, answer);
  --unanswered_;
  Charge(pending, -1);
  if (pending.shed) {
    const bool had_its_turn = status.code() != Code::kLockTimeout;
    resend_queue_.Remove(pending.id, had_its_turn, worker_.database().clock().Now());
  }
  if (pending.parked()) RequestResends();
  CountBuffers();
  call_.changed().Notify();
  return told;
}

void RequestTracker::RequestResends() {
  for (int misses = 0; may_shed() && misses < kKeysSkippedMax;) {
    ResendQueue::Placeholder* const placeholder = resend_queue_.Next();
    if (placeholder == nullptr) return;
    if (!call_.HasRoomToWait(ParkMode::kWithPayload, placeholder->waiting_bytes)) {
      resend_queue_.SkipNext();  // A smaller one for another key may still fit.
      ++misses;
      continue;
    }
    resend_queue_.MarkRequested(*placeholder);
    outbox_.AddResendRequest(placeholder->pending.id);
    Recharge(placeholder->pending, Resource::kWaitingBytes,
             placeholder->pending.charged_bytes + placeholder->waiting_bytes);
  }
}

void RequestTracker::CountBuffers() {
  buffered_.Set(unparked_bytes_ + outbox_.bytes());
  unsent_.Set(outbox_.bytes());
}

std::string RequestTracker::TakeMessage() {
  std::string message = outbox_.TakeMessage();
  CountBuffers();
  call_.changed().Notify();
  return message;
}

}  // namespace baton::server
