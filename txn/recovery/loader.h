#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <mutex>
#include <string>
#include <string_view>

#include "base/work_group.h"
#include "storage/store.h"
#include "storage/tier/tier.h"
#include "txn/commit/applier.h"
#include "txn/commit/lease_table.h"
#include "txn/commit/system_table.h"
#include "txn/common/progress.h"

namespace baton {

// Fills a store that nobody reads yet, on several threads.
//
// Each thread takes its partition of the keys through every record in turn. So a delete can free
// its key at once, and memory never holds more than the server did at that point in the log.
//
// Threads: one caller.
class Loader final : public Applier {
 public:
  // With `threads` at 0 it takes one for each core, up to 32. `make_room` is called between
  // batches of records, while no thread is loading.
  Loader(
      Store& store, const SystemTables& system_tables, LeaseTable& leases, const Clock& clock,
      int threads = 0, ProgressCallback on_progress = {}, std::function<void()> make_room = [] {});

  // Before any Apply.
  Status LoadTier(const Tier& tier);

  Status Apply(std::string_view record, Position commit) override;

  // Returns once all that it was given is in the store.
  void Finish();

  // Both cover the records given to Apply, and not the tier.
  std::uint64_t mutations() const { return mutations_; }
  UnixMillis newest_stamp() const { return newest_stamp_; }

 private:
  void Dispatch();
  Status LoadPart(const Tier& tier, const KeyRange& part);
  Status ApplyPartition(int partition);
  void Load(const Row& row);
  // Frees deleted keys, and the nodes that splits have left behind.
  void Reclaim();

  Store& store_;
  const SystemTables& system_tables_;
  LeaseTable& leases_;
  const Clock& clock_;
  const int threads_;
  Progress progress_;
  const std::function<void()> make_room_;
  std::string gathering_;
  std::string applying_;
  std::uint64_t mutations_ = 0;
  UnixMillis newest_stamp_ = 0;
  std::atomic<bool> has_timers_or_leases_ = false;
  std::mutex reclaim_mutex_;
  WorkGroup work_;  // Last, so that it stops first.
};

}  // namespace baton
