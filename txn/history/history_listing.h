#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "txn/history/change_reader.h"

namespace baton {

// The past changes that some HistoryOptions select, a page at a time.
//
// Threads:  the caller's executor. One Next at a time.
// Lifetime: outlived by the history.
class HistoryListing {
 public:
  HistoryListing(History& history, HistoryOptions options, Caller caller)
      : history_(history), options_(std::move(options)), caller_(std::move(caller)) {}

  // Each takes a bounded time, and so may find nothing. Not to be called once done or failed.
  Task<Result<std::vector<KeyEvent>>> Next();
  bool done() const { return done_; }

 private:
  // These run on the history's thread.
  Result<std::vector<KeyEvent>> ReadPage(Position newest);
  Status Start(Position newest);
  Result<std::vector<KeyEvent>> ReadKey();
  Result<std::vector<KeyEvent>> ReadRange();

  History& history_;
  const HistoryOptions options_;
  const Caller caller_;
  bool started_ = false;
  bool done_ = false;
  std::uint64_t left_ = options_.limit == 0 ? UINT64_MAX : options_.limit;
  Position after_ = 0;
  Position until_ = 0;  // For a key, it falls from page to page.
  std::optional<ChangeReader> changes_;
};

}  // namespace baton
