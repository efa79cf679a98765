#include "server/session/session.h"

#include <utility>
#include <variant>

#include "server/session/worker.h"
#include "txn/database.h"

namespace baton::server {

Session::Session(CallContext& call, Outbox::Framing framing)
    : call_(call),
      listing_(call.worker.sessions.insert(call.worker.sessions.end(), this)),
      tracker_(call, framing) {}

Session::~Session() { call_.worker.sessions.erase(listing_); }

bool Session::MayRead() {
  // The connection's other calls may fill the buffers for long. A stream that holds locks is read
  // all the same, because others may be waiting for its commit.
  return call_.HasBufferRoom() || (transactions_.has_lock_holder() && buffer_bytes() == 0);
}

void Session::Submit(DecodedRequest&& request, Instant arrived) {
  if (request.resent) {
    if (!standalone_.TakeResent(request)) transactions_.TakeResent(std::move(request));
    return;
  }
  const PendingRequest pending = tracker_.Accept(request, arrived);
  if (pending.transaction != 0) return transactions_.Enqueue(pending, std::move(request));

  const auto* const interrupt = std::get_if<wire::Interrupt>(&request.arguments);
  if (interrupt != nullptr && call_.why_stopped().ok() && request.refusal.ok()) {
    Interrupt(interrupt->id);
    tracker_.Answer(pending, {});
  } else {
    standalone_.Start(pending, std::move(request));
  }
}

void Session::BeginSilently(std::uint64_t number) {
  DecodedRequest begin{{.transaction = number, .verb = v1::Request::kBegin}, TransactionOptions()};
  PendingRequest pending = tracker_.Accept(begin, Clock::System().Now());
  pending.silent = true;
  transactions_.Enqueue(pending, std::move(begin));
}

void Session::Interrupt(std::uint64_t id) {
  if (!standalone_.Interrupt(id) && !transactions_.Interrupt(id)) standalone_.CancelShed(id);
}

void Session::Tick(Instant now) {
  transactions_.CancelIdle(now);
  if (tracker_.resend_queue().empty()) return;
  standalone_.FailOverdue(call_.worker.database().clock().Now());
  tracker_.RequestResends();  // Other streams may have made room.
}

void Session::Close() {
  tracker_.Close();
  standalone_.FailOverdue(Instant::max());
  transactions_.Close();
  changed().Notify();
}

void Session::Abort() {
  standalone_.InterruptAll();
  transactions_.CancelAll();
  Close();
}

}  // namespace baton::server
