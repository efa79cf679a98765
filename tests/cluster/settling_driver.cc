#include "tests/cluster/settling_driver.h"

#include <utility>

#include "base/error.h"

namespace baton::stress {

Status SettlingDriver::Begin(const TransactionOptions& options) {
  id_ = options.read_only ? "" : link_.NewId();
  TransactionOptions with_id = options;
  with_id.idempotency_id = id_;
  return ClientDriver::Begin(with_id);
}

Result<Commit> SettlingDriver::Commit() {
  if (id_.empty()) return ClientDriver::Commit();
  return link_.Commit(*std::exchange(transaction_, std::nullopt), id_);
}

// A standalone clear takes no id, and its repeat could not tell the count.
Result<Tally> SettlingDriver::Clear(const KeyRange& range) {
  if (transaction_) return ClientDriver::Clear(range);
  while (true) {
    Result<Tally> tally = ClearInOwnTransaction(range);
    End();
    if (!IsRetryable(tally.status().code())) return tally;
  }
}

Result<Tally> SettlingDriver::ClearInOwnTransaction(const KeyRange& range) {
  BATON_TRY(Begin({}));
  const Result<Tally> tally = ClientDriver::Clear(range);
  BATON_TRY(tally);
  const Result<baton::Commit> commit = Commit();
  BATON_TRY(commit);
  return Tally{tally->count, commit->version};
}

}  // namespace baton::stress
