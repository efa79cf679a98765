#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <utility>

#include "base/cache_line.h"
#include "base/epoch.h"
#include "base/recycler.h"
#include "base/wait_stats.h"
#include "baton/key_range.h"
#include "storage/versions/record.h"

namespace baton {

class IndexNode;

// Records in key order: a B+ tree with optimistic latches. Lookups and scans write nothing shared,
// and an insert usually latches one leaf. docs/performance.md compares it with the alternatives.
//
// Threads:  any method, from any thread, under an EpochGuard.
// Lifetime: owns its records. Removed ones go to the reclaimer, which outlives it.
// Latches:  a thread may wait for a latch only while it holds none, or holds that node's parent.
class Index {
 public:
  // Where a key was found. Unlike a pointer it may be kept across a wait, and it spares the next
  // look-up unless a record has left the index meanwhile.
  struct Hint {
    Record* record;
    std::uint64_t generation;  // No index has 0.
  };

  // Walks a range a leaf at a time. Between batches it holds only keys, so the caller may drop its
  // guard there. It returns each record that stays in the range throughout, once and in order.
  class Cursor {
   public:
    static constexpr std::size_t kBatchMax = 80;

    Cursor(const Index& index, const KeyRange& range, bool reverse)
        : index_(index),
          start_(range.start),
          end_(range.end),
          reverse_(reverse),
          done_(range.empty()) {}

    bool done() const { return done_; }

    // The next records, perhaps none. Valid until the next call or the guard's end.
    std::span<Record* const> Next();

   private:
    const Index& index_;
    // What is left of the range.
    RecycledString start_;
    RecycledString end_;
    bool reverse_;
    bool done_;
    std::array<Record*, kBatchMax> batch_;
  };

  Index(Reclaimer& reclaimer, WaitStats& stats);
  ~Index();
  Index(const Index&) = delete;
  Index& operator=(const Index&) = delete;

  // Calls `visit(record)`, under an EpochGuard, until that returns false.
  template <typename Visit>
  void Walk(const KeyRange& range, bool reverse, Visit visit) const {
    for (Cursor cursor(*this, range, reverse); !cursor.done();) {
      const EpochGuard guard;
      for (const Record* const record : cursor.Next()) {
        if (!visit(*record)) return;
      }
    }
  }

  Record* Find(std::string_view key) const;
  // Likewise, and brings the hint up to date.
  Record* Find(std::string_view key, Hint& hint) const {
    if (Record* const known = Recall(hint)) return known;
    hint.generation = generation_.load();
    return hint.record = Find(key);
  }
  // Null if the hint no longer holds, or is of a key that was not found.
  Record* Recall(const Hint& hint) const {
    return hint.generation == generation_.load() ? hint.record : nullptr;
  }

  static constexpr std::size_t kPrefetchMax = 16;

  // Finds these keys ahead of this thread's Find, and brings their newest versions into the cache.
  // A lookup misses the cache several times in a row. Here the misses of all the keys overlap.
  void Prefetch(std::span<const std::string_view> keys) const;

  // Returns the index's record for that key: `record`, or one that was there already.
  Record* Insert(std::unique_ptr<Record> record);

  // Find, and if that fails Insert, in one descent. `make` must return a record for `key`.
  template <typename Make>
  Record* FindOrInsert(std::string_view key, Make make) {
    Path path;
    Record* const found = Find(key, path);
    return found != nullptr ? found : Insert(make(), path);
  }

  // `record` must be in the index.
  void Remove(const Record& record);
  // Likewise. The other has the same key.
  void Replace(const Record& record, std::unique_ptr<Record> other);

  // Walks the whole tree, and is exact only while nobody changes it.
  std::size_t CountNodes() const;

 private:
  // Where a descent ended, with the versions at which the nodes were seen.
  struct Path {
    IndexNode* node;
    std::uint64_t version;
    IndexNode* parent;  // Null at the root.
    std::uint64_t parent_version;
    int slot;  // For a key that Find has not found: where it belongs in the leaf.
  };

  enum class Seek : std::uint8_t {
    kAt,      // The node for the key.
    kBefore,  // The node for the keys just below it, where the empty key is the open end.
  };

  // Stops at `level`, or at the root if the tree is lower than that.
  Path Descend(std::string_view key, int level, Seek seek = Seek::kAt) const;
  // As Descend to level 0, but it tries this thread's last leaf first, and gives no parent.
  Path FindLeaf(std::string_view key) const;
  std::uint64_t StableVersion(const IndexNode& node) const;

  // If it returns null, `path` ends at the key's leaf.
  Record* Find(std::string_view key, Path& path) const;
  // Starts where Find has left `path`, and descends again only if that leaf is full or has changed.
  Record* Insert(std::unique_ptr<Record> record, Path path);

  // Latches the leaf that has `record`, and gives its slot.
  std::pair<IndexNode*, int> LatchLeafOf(const Record& record);

  // Each acts on the node for `key` at `level`, and does nothing if it loses a race.
  void TrySplit(std::string_view key, int level);
  bool TryMerge(std::string_view key, int level);

  Reclaimer& reclaimer_;
  WaitStats& stats_;
  std::atomic<IndexNode*> root_;
  // See RecentFinds. The first changes before a record is retired, and the second before a leaf is,
  // in both cases once that can no longer be found.
  Padded<std::atomic<std::uint64_t>> generation_;
  Padded<std::atomic<std::uint64_t>> leaf_generation_;
};

}  // namespace baton
