#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <mutex>
#include <string_view>
#include <vector>

#include "base/counters.h"
#include "base/epoch.h"
#include "base/spin_mutex.h"
#include "storage/heap.h"
#include "storage/index/index.h"
#include "storage/versions/record.h"

namespace baton {

// All records in memory, and the read stamps of keys that have none.
//
// Threads: any method from any thread, under an EpochGuard if it takes or gives a record.
class Store {
 public:
  explicit Store(WaitStats& stats);

  const Index& index(KeySpace space = KeySpace::kUser) const {
    return indexes_[static_cast<std::size_t>(space)];
  }

  // The key's record, which is made as absent if there was none. It may be dying.
  Record& FindOrCreate(KeySpace space, std::string_view key, const Index::Hint& hint = {});

  // For the record's lock holder: the two ends of what Record::SetIntent began.
  void Install(Record& record, Overwrite& intent, std::unique_ptr<Version> version,
               Position serial);
  void Abandon(Record& record, Overwrite& intent);

  // For recovery, while nobody reads and one thread at a time has each key. An absent version
  // removes the key.
  void Load(std::string_view key, std::unique_ptr<Version> version);

  // Stands in for the read stamp of every key without a record that hashes alike. Writers heed it
  // whether their key has a record or not.
  std::atomic<Position>& AbsentStamp(std::string_view key);

  // Puts the record on the list for the pruner, unless it is there already.
  void Enqueue(Record& record);
  // Empties that list. Each record stays marked as queued until the caller clears that.
  std::vector<Record*> TakeQueued();

  // For the pruner. Removes the record if it is unlocked and all that it has is `tombstone`.
  bool TryRemove(Record& record, const Version& tombstone);

  // Likewise. Moves those parts to new memory, if the record is unlocked and has one value that
  // the pruner has seen. Gives the record as it is afterwards, or null.
  struct Parts {
    bool record;
    bool version;
  };
  Record* TryMove(Record& record, Parts parts, Heap& heap);

  Reclaimer& reclaimer() { return reclaimer_; }

  std::uint64_t key_count() const { return counts_[Count::kKeys]; }
  std::uint64_t record_count() const { return counts_[Count::kRecords]; }
  // Of all the users' keys that have had a record.
  const std::atomic<std::uint64_t>& longest_key() const { return longest_key_; }

 private:
  enum class Count : std::uint8_t { kKeys, kRecords, kCount };

  struct Queue {
    SpinMutex mutex;  // A leaf.
    std::vector<Record*> records;
  };

  Index& mutable_index(KeySpace space) { return indexes_[static_cast<std::size_t>(space)]; }
  void CountRecord(const Record& record);
  void CountKey(KeySpace space, bool was_present, bool is_present);

  Reclaimer reclaimer_;
  std::array<Index, kSpaceCount> indexes_;
  std::vector<std::atomic<Position>> absent_stamps_;
  PerThread<Queue> queues_;
  Counters<Count> counts_;
  std::atomic<std::uint64_t> longest_key_ = 0;
};

}  // namespace baton
