#include "tests/checker/engine_driver.h"

#include "base/error.h"
#include "base/pause_point.h"
#include "txn/autocommit.h"

namespace baton::history {

template <typename T>
T EngineDriver::Wait(Task<T> task) {
  // A request always ends on its executor, so its end cannot be slept through.
  while (!task.done()) {
    BATON_PAUSE("request: suspended");
    run_once_();
  }
  return task.await_resume();
}

Result<Commit> EngineDriver::Start(const TransactionOptions& options) {
  return Wait(transaction_.emplace(database_, loop_).Begin(options));
}

Result<std::optional<Entry>> EngineDriver::Get(const std::string& key, Locking locking) {
  return Wait(transaction_ ? transaction_->Get(key, locking)
                           : database_.one_shots().Get(key, {&loop_}));
}

Result<std::vector<Item>> EngineDriver::Scan(const ScanOptions& options) {
  PagedScan standalone(database_, options, loop_);
  std::vector<Item> items;
  for (ScanOptions rest = options;; rest.continues = true) {
    const Result<Page> page = Wait(transaction_ ? transaction_->Scan(rest) : standalone.Next());
    BATON_TRY(page);
    items.insert(items.end(), page->items.begin(), page->items.end());
    if (!page->more) return items;
    rest.range.ResumeAfter(items.back().key, rest.reverse);
    if (rest.limit != 0) rest.limit -= page->items.size();
  }
}

Result<std::uint64_t> EngineDriver::Count(const KeyRange& range) {
  return Wait(transaction_ ? transaction_->Count(range) : CountOnce(database_, range, loop_));
}

Result<Tally> EngineDriver::Clear(const KeyRange& range) {
  if (!transaction_) return Wait(ClearOnce(database_, range, {&loop_}));
  const Result<std::uint64_t> count = Wait(transaction_->Clear(range));
  BATON_TRY(count);
  return Tally{*count};
}

Status EngineDriver::Write(const Operation& write) { return Wait(transaction_->Write(write)); }

Result<Commit> EngineDriver::Commit() { return Wait(transaction_->Commit()); }

Result<OneShotResult> EngineDriver::Apply(const OneShot& request) {
  return Wait(database_.one_shots().Apply(request, {&loop_}));
}

}  // namespace baton::history
