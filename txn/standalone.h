#pragma once

// Commands on ranges that are transactions of their own. None fails for a conflict.

#include <cstdint>
#include <optional>

#include "base/status.h"
#include "base/task.h"
#include "base/types.h"
#include "txn/transaction.h"

namespace baton {

// Each may be stopped only from its home thread.

// A scan's first page.
Task<Result<Page>> ScanOnce(Database& database, ScanOptions options, Executor& home,
                            const std::stop_token& stop = std::stop_token());

Task<Result<std::uint64_t>> CountOnce(Database& database, const KeyRange& range, Executor& home,
                                      const std::stop_token& stop = std::stop_token());

Task<Result<Tally>> ClearOnce(Database& database, KeyRange range, Caller caller);

// All the pages of a scan, from one snapshot. One of several pages reads behind a fence, since it
// could not take back the first if a later one met a conflict.
//
// Threads: its home thread.
class PagedScan {
 public:
  PagedScan(Database& database, ScanOptions options, Executor& home)
      : database_(database), options_(std::move(options)), home_(home) {}

  // Call again while the page says that there is more.
  Task<Result<Page>> Next();

 private:
  Database& database_;
  ScanOptions options_;
  Executor& home_;
  std::optional<Transaction> fenced_;
};

}  // namespace baton
