#pragma once

// Only index.cc includes this.

#include <array>
#include <atomic>
#include <cstdint>
#include <string_view>

#include "base/checksum.h"
#include "base/key_order.h"
#include "storage/versions/record.h"

namespace baton {

class IndexNode;

// The records that this thread has found lately, which are those that it has prefetched for the
// requests at hand and those of hot keys, and the leaf that it reached last.
//
// An entry holds for one *generation* of one index, which ends whenever a record leaves that.
// Leaves have generations of their own. So what is found here has not been retired, and the
// caller's EpochGuard protects it.
//
// Threads: each has its own.
class RecentFinds {
 public:
  // A number that no index has had.
  static std::uint64_t NewGeneration() {
    static std::atomic<std::uint64_t> latest = 0;
    return ++latest;
  }

  // Load `generation` before looking in the tree.
  RecentFinds(std::string_view key, std::uint64_t generation)
      : key_(key), hash_(Checksum(key)), generation_(generation) {}

  Record* Recall() const {
    const Entry& entry = entries[hash_ % entries.size()];
    const bool likely = entry.hash == hash_ && entry.generation == generation_;
    return likely && SameKey(entry.record->key(), key_) ? entry.record : nullptr;
  }

  void Remember(Record* record) const {
    entries[hash_ % entries.size()] = {hash_, generation_, record};
  }

  static IndexNode* RecallLeaf(std::uint64_t generation) {
    return last_leaf.generation == generation ? last_leaf.node : nullptr;
  }
  static void RememberLeaf(IndexNode* leaf, std::uint64_t generation) {
    last_leaf = {generation, leaf};
  }

 private:
  struct Leaf {
    std::uint64_t generation;
    IndexNode* node;
  };

  struct Entry {
    std::uint64_t hash;
    std::uint64_t generation;
    Record* record;
  };

  static inline thread_local std::array<Entry, 256> entries{};
  static inline thread_local Leaf last_leaf{};

  std::string_view key_;
  std::uint64_t hash_;
  std::uint64_t generation_;
};

}  // namespace baton
