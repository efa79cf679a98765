#pragma once

#include <future>

#include "bench/answer.h"
#include "bench/store.h"

namespace baton::bench {

struct SnapshotVerdict {
  Status given_up;  // Why, if the store gave the snapshot up, as it may when memory runs short.
  bool changed = false;  // It read something else the second time, which is a bug in the store.
};

// A read-only transaction that has read and then sits idle, as a forgotten session would.
//
// Threads:  the store's owner.
// Lifetime: Open once, and if that succeeds, Close before the store goes.
class OpenSnapshot {
 public:
  // Returns once it has read the first keys of `range`.
  Status Open(Store& store, Isolation isolation, KeyRange range);

  // Reads again, and ends the transaction.
  Result<SnapshotVerdict> Close();

 private:
  static constexpr std::uint64_t kSampleKeys = 1000;

  Task<Status> Hold(Session& session, Isolation isolation);
  Task<Status> ReadTwice(Attempt& attempt, Executor* executor);

  ScanOptions sample_;
  std::promise<Status> opened_;
  bool has_read_ = false;
  Answer<bool> closing_;
  bool changed_ = false;
  std::future<Status> ended_;
};

}  // namespace baton::bench
