#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/cache_line.h"
#include "base/epoch.h"
#include "baton/key_range.h"
#include "txn/lock/locker.h"

namespace baton {

// The ranges that are held against writers: by a retry, to spare it another conflict, and by a
// one-shot, which has no snapshot and reads them as they stand.
//
// All the ranges of one holder stand behind one ordinary lock, their *gate*, and whoever they keep
// out waits for that. So these waits are queued, timed and checked for deadlocks like all others.
//
// Threads:   any method, from any thread. Lookups take no lock, and are one load while no range is
//            held.
// Invariant: no two ranges overlap. A gate is locked for as long as its ranges are listed.
class RangeLocks {
 public:
  explicit RangeLocks(Reclaimer& reclaimer) : reclaimer_(reclaimer) {}

  // The key, in KeySpace::kRanges, of the gate for these. Those who want the same ranges share it,
  // and so take turns with the writers that they keep out.
  static std::string GateOf(std::span<const KeyRange> ranges);

  // For the holder of their gate. `ranges` are sorted and disjoint. If another's overlap them, adds
  // nothing and gives that one's gate.
  std::optional<std::string> TryAdd(const Locker& holder, std::span<const KeyRange> ranges);
  // Gives the ranges that it had behind that gate. One that only passes a gate has none.
  std::vector<KeyRange> Remove(const Locker& holder, std::string_view gate);

  bool active() const { return directory_.load() != nullptr; }

  // The gate that keeps `locker` from locking `key`, if any. One that has another key behind that
  // gate may go on, since the gate's holder is still waiting for it to finish.
  std::optional<std::string> GateBefore(const Locker& locker, std::string_view key) const;
  // How often somebody has gone on in that way, into the ranges around `key`.
  std::uint64_t IntrusionsAt(std::string_view key) const;

 private:
  struct Hold {
    std::uint64_t serial;  // Unlike its address, never that of an earlier one.
    const Locker* holder;
    std::string gate;
    std::vector<KeyRange> ranges;
    mutable std::atomic<std::uint64_t> intrusions = 0;
  };

  struct Entry {
    const KeyRange* range;
    const Hold* hold;
  };

  using Directory = std::vector<Entry>;  // By start.

  // The first entry that ends after `key`, or null.
  static const Entry* Seek(const Directory& directory, std::string_view key);
  static const Hold* HoldOn(const Directory& directory, std::string_view key);
  void Publish(Directory directory);

  Reclaimer& reclaimer_;
  Padded<std::atomic<const Directory*>> directory_{nullptr};  // Immutable, and null if empty.
  std::mutex mutex_;  // For replacing it. Taken before the reclaimer's.
  std::uint64_t last_serial_ = 0;
};

}  // namespace baton
