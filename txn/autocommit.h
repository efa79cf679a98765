#pragma once

// Commands on many keys that are transactions of their own: each begins a Transaction, and tries
// again if that loses. So none fails for a conflict. The others are in one_shot.h.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/task.h"
#include "baton/status.h"
#include "baton/types.h"
#include "txn/transaction.h"

namespace baton {

// Each may be stopped only from its executor.

// Like a get, it takes a key's lock only if it finds the key overdue.
Task<Result<Entries>> MGetOnce(Database& database, std::vector<std::string> keys,
                               std::optional<When> at, bool stale, Caller caller);

// A scan's first page. With a sink, the rows go there, unless it reads the past.
Task<Result<Page>> ScanOnce(Database& database, ScanOptions options, Executor& executor,
                            const std::stop_token& stop = std::stop_token(),
                            RowSink* sink = nullptr);

Task<Result<std::uint64_t>> CountOnce(Database& database, const KeyRange& range, Executor& executor,
                                      const std::stop_token& stop = std::stop_token());

Task<Result<Tally>> ClearOnce(Database& database, KeyRange range, Caller caller);

// All the pages of a scan, from one snapshot. One of several pages reads behind a fence, since it
// could not take back the first if a later one met a conflict.
//
// Threads: its executor.
class PagedScan {
 public:
  PagedScan(Database& database, ScanOptions options, Executor& executor)
      : database_(database), options_(std::move(options)), executor_(executor) {}

  // Call again while the page says that there is more.
  Task<Result<Page>> Next(RowSink* sink = nullptr);

 private:
  // `sink` is null if the page has its rows itself.
  void ResumeAfter(const Page& page, const RowSink* sink);

  Database& database_;
  ScanOptions options_;
  Executor& executor_;
  std::optional<Transaction> fenced_;
};

}  // namespace baton
