#include "server/session/standalone_runner.h"

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/quote.h"
#include "server/session/worker.h"
#include "txn/commit/pipeline.h"
#include "txn/database.h"

namespace baton::server {

// Most gets and writes wait for nothing, or only for the sync, and so need no means of stopping
// them.
void StandaloneRunner::Start(const PendingRequest& pending, DecodedRequest&& request) {
  if (!call_.why_stopped().ok()) {
    tracker_.Answer(pending, call_.why_stopped());
  } else if (!request.refusal.ok()) {
    tracker_.Answer(pending, request.refusal);
  } else if (worker_.cluster() != nullptr && IsGetOfPresent(request)) {
    GetOnceConfirmed(pending, std::move(request));
  } else if (TryAnswerGet(pending, request)) {
    return;
  } else if (const std::optional<UnsyncedWrite> write = TryWrite(call_, request)) {
    unsynced_.Add(pending, *write);
  } else {
    Run(pending, std::move(request));
  }
}

bool StandaloneRunner::TryAnswerGet(const PendingRequest& pending, const DecodedRequest& request) {
  std::optional<wire::Answer> found = TryGet(call_, request);
  if (!found) return false;
  tracker_.Answer(pending, {}, *found);
  RecycleAnswer(*found);
  return true;
}

Detached StandaloneRunner::GetOnceConfirmed(PendingRequest pending, DecodedRequest request) {
  const Leadership& leadership = worker_.database().leadership();
  if (!ticket_) ticket_ = leadership.TakeTicket(leadership.tenure());
  const Leadership::Ticket ticket = *ticket_;
  co_await leadership.Until(ticket, worker_);
  Status confirmed =
      call_.why_stopped().ok() ? leadership.Check(ticket.tenure) : call_.why_stopped();
  if (!confirmed.ok()) {
    tracker_.Answer(pending, confirmed);
  } else if (!TryAnswerGet(pending, request)) {
    Run(pending, std::move(request));
  }
}

Detached StandaloneRunner::Run(PendingRequest pending, DecodedRequest request) {
  Running running(*this, pending, request);
  running_.insert(running_.end(), running);
  const Caller caller = running.MakeCaller(running.stop.get_token(), pending.deadline);
  wire::Answer answer;
  Status status = co_await running.Prepare(request, request.scan_bytes());
  if (status.ok()) {
    status = co_await running.Finish(
        HandleStandalone(call_, request, caller, FastPath::kFailed, answer));
  }
  if (running.lacks_room && !running.was_interrupted && status.code() == Code::kAborted) {
    if (Shed(running, status)) co_return;
    status = call_.NoRoomToWait();
  }
  tracker_.Answer(running.pending, status, answer);
}

void StandaloneRunner::Running::Park() {
  const std::size_t bytes = request.waiting_bytes();
  // A resent request had room reserved for it, by its size the first time.
  if (pending.parked() && bytes <= pending.charged_bytes) return;
  if (call_.HasRoomToWait(runner.tracker_.park_mode(), bytes)) {
    return runner.tracker_.Recharge(pending, Resource::kWaitingBytes, bytes);
  }
  lacks_room = true;
  stop.request_stop();
}

bool StandaloneRunner::Shed(const Running& running, const Status& waited) {
  const PendingRequest& pending = running.pending;
  const std::vector<std::string>& keys = waited.details().keys;
  const std::string_view key = keys.empty() ? std::string_view() : keys.front();
  const std::size_t bytes = ResendQueue::PlaceholderBytes(key);
  if (!tracker_.may_shed() || tracker_.resend_queue().Find(pending.id) != nullptr ||
      !call_.HasRoomToWait(ParkMode::kPlaceholder, bytes)) {
    return false;
  }
  Database& database = worker_.database();
  ResendQueue::Placeholder& placeholder = tracker_.resend_queue().Add(
      pending, key, running.request.body_bytes, running.request.waiting_bytes(),
      database.clock().Now(), database.limits().lock_timeout);
  tracker_.Recharge(placeholder.pending, Resource::kPlaceholderBytes, bytes);
  tracker_.RequestResends();
  return true;
}

bool StandaloneRunner::TakeResent(DecodedRequest& request) {
  ResendQueue::Placeholder* const placeholder = tracker_.resend_queue().Find(request.id);
  if (placeholder == nullptr || placeholder->state != ResendQueue::State::kRequested) return false;
  tracker_.resend_queue().MarkResent(*placeholder);
  const PendingRequest pending = placeholder->pending;
  tracker_.CheckResent(request, pending, placeholder->body_bytes);
  Start(pending, std::move(request));
  return true;
}

bool StandaloneRunner::Interrupt(std::uint64_t id) {
  const auto running = running_.find(id);
  if (running == running_.end()) return false;
  running->was_interrupted = true;
  running->stop.request_stop();
  return true;
}

void StandaloneRunner::InterruptAll() {
  for (Running& running : running_) {
    running.was_interrupted = true;
    running.stop.request_stop();
  }
}

void StandaloneRunner::CancelShed(std::uint64_t id) {
  const ResendQueue::Placeholder* const placeholder = tracker_.resend_queue().Find(id);
  if (placeholder == nullptr || placeholder->state == ResendQueue::State::kResent) return;
  const PendingRequest pending = placeholder->pending;
  tracker_.Answer(pending, Error(Code::kAborted, "cancelled while in line for a lock"));
}

void StandaloneRunner::FailOverdue(Instant now) {
  while (const ResendQueue::Placeholder* const placeholder = tracker_.resend_queue().Overdue(now)) {
    const PendingRequest pending = placeholder->pending;
    const std::string_view key = ResendQueue::KeyOf(*placeholder);
    if (tracker_.closed()) {
      tracker_.Answer(pending,
                      Error(Code::kAborted, "the stream was closed before the request was resent"));
    } else if (key.empty()) {
      tracker_.Answer(pending,
                      Error(Code::kLockTimeout, "timed out in line for its idempotency id"));
    } else {
      tracker_.Answer(pending, {Code::kLockTimeout,
                                fmt::format("timed out in line for {}", QuoteBriefly(key)),
                                {.keys = {std::string(key)}}});
    }
  }
}

}  // namespace baton::server
