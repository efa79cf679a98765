#include "server/session/sync_queue.h"

#include "server/session/worker.h"
#include "txn/database.h"

namespace baton::server {

void SyncQueue::Add(const PendingRequest& pending, const UnsyncedWrite& write) {
  const DurableHorizon& horizon = worker_.database().one_shots().horizon();
  horizon.stats().CountCall(WaitKind::kSync);
  held_.push_back({pending, write, std::nullopt});
  if (write.version > horizon.position()) held_.back().waiting_since = Clock::System().Now();
  if (held_.size() == 1) AnswerAll();
}

Detached SyncQueue::AnswerAll() {
  const OneShotRunner& one_shots = worker_.database().one_shots();
  const DurableHorizon& horizon = one_shots.horizon();
  while (!held_.empty()) {
    const Position oldest = held_.front().write.version;
    const bool durable = co_await horizon.UntilUncounted(oldest, worker_);
    // A failure holds for the oldest alone: each of the others asks for itself. D is read before
    // the outcome, because it goes on rising after the log's files have gone, and the outcome
    // vouches only for what was synced before it was asked for.
    const Position settled = durable ? horizon.position() : oldest;
    const Status outcome = one_shots.OutcomeOfWrite(durable);
    const Instant now = Clock::System().Now();
    for (; !held_.empty() && held_.front().write.version <= settled; held_.pop_front()) {
      const Held& held = held_.front();
      if (held.waiting_since) horizon.stats().CountWait(WaitKind::kSync, now - *held.waiting_since);
      tracker_.AnswerAt(now, held.pending, outcome, held.write.ToAnswer());
    }
  }
}

}  // namespace baton::server
