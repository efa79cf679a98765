#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>

#include "base/work_group.h"
#include "storage/store.h"
#include "storage/tier/tier.h"
#include "txn/commit/idempotency_table.h"
#include "txn/common/progress.h"
#include "txn/options.h"

namespace baton {

// Fills a store that nobody reads yet, on several threads.
//
// Each thread takes its share of the keys through every record in turn. So a delete can free its
// key at once, and memory never holds more than the server did at that point in the log.
//
// Threads: one caller.
class Loader {
 public:
  Loader(Store& store, IdempotencyTable& receipts, const DatabaseOptions& options);

  // Before any Add.
  Status LoadTier(const Tier& tier);

  // The records that write a key come oldest first. Fails at once if this one is malformed, so that
  // the caller can say where it is.
  Status Add(std::string_view record, Position commit);

  // Returns once all that was added is in the store.
  void Finish();

  std::uint64_t mutations() const { return mutations_; }  // Of those records.

 private:
  void Dispatch();
  Status LoadPart(const Tier& tier, const KeyRange& part);
  Status ApplyShare(int share);
  void Apply(const Row& row);
  // Frees deleted keys, and the nodes that splits have left behind.
  void Tidy();

  Store& store_;
  IdempotencyTable& receipts_;
  const Clock& clock_;
  const int threads_;
  Progress progress_;
  std::string gathering_;
  std::string applying_;
  std::uint64_t mutations_ = 0;
  std::atomic<bool> has_lifetimes_ = false;
  std::mutex tidy_mutex_;
  WorkGroup work_;  // Last, so that it stops first.
};

}  // namespace baton
