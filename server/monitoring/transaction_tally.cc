#include "server/monitoring/transaction_tally.h"

#include "server/worker.h"

namespace baton::server {

// A reader holds up nobody, and may be meant to last for hours.
bool TransactionTally::IsSlow(Instant now) const {
  return now - began_ >= call_.worker.commons().limits->slow_transaction &&
         !transaction_.options().read_only;
}

void TransactionTally::BeforeEnd(Instant now) {
  if (!key_.empty() || !IsSlow(now)) return;
  for (const Record* const record : transaction_.locker().held()) {
    if (record->space() == Space::kUser) return void(key_ = record->key());
  }
  const WriteSet::Writes& writes = transaction_.writes().writes();
  if (!writes.empty()) key_ = writes.begin()->first;
}

void TransactionTally::Report(Instant now) {
  const bool rolled_back = !committed_ && !transaction_.doomed();
  const Status outcome = committed_ ? Status() : transaction_.doom();
  call_.worker.stats().CountTransaction(rolled_back ? std::nullopt : std::optional(outcome.code()));
  if (!IsSlow(now)) return;
  BeforeEnd(now);
  call_.worker.slow_log().Report(call_,
                                 {.kind = "transaction",
                                  .took = now - began_,
                                  .outcome = outcome,
                                  .rolled_back = rolled_back,
                                  .id = transaction_.locker().id(),
                                  .key = key_},
                                 now);
}

}  // namespace baton::server
