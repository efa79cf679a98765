#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "base/counters.h"
#include "storage/versions/row.h"
#include "txn/commit/idempotency_record.h"

namespace baton {

// The stored receipts, in a hash table. A day's ids can far outnumber the keys, and need no order
// and no old versions, so each is one small allocation rather than a record.
//
// Threads: any method, from any thread. Whoever finds, puts or erases one holds its key's lock in
//          KeySpace::kIdempotency, unless it is recovery.
class IdempotencyTable {
 public:
  // Each is walked whole under its mutex, so there are many.
  static constexpr std::size_t kShards = 1024;

  explicit IdempotencyTable(const Clock& clock) : clock_(clock), opened_at_(clock.SteadyTime()) {}
  ~IdempotencyTable();
  IdempotencyTable(const IdempotencyTable&) = delete;
  IdempotencyTable& operator=(const IdempotencyTable&) = delete;

  // `expires_at` is in steady time.
  void Put(std::string_view key, std::string_view value, Position commit, UnixMillis expires_at);
  void Erase(std::string_view key);

  // A receipt ends at the time that it was given, or `ttl` after it was written if that is sooner.
  std::optional<StoredReceipt> FindLive(std::string_view key, std::chrono::milliseconds ttl) const;
  // The keys of those that have ended. Gives none if the shard was searched in the last 64th of
  // `ttl`, so that a receipt is visited only so often in its life.
  std::vector<std::string> FindEnded(std::size_t number, std::chrono::milliseconds ttl,
                                     UnixMillis now);

  // All of a shard, or that key if it is stored. Ended or not, and without its lock.
  void Visit(std::size_t number, const std::function<void(const Row&)>& visit) const;
  void Visit(std::string_view key, const std::function<void(const Row&)>& visit) const;

  std::uint64_t count() const { return counts_[Count::kIdempotency]; }
  std::uint64_t bytes() const { return counts_[Count::kBytes]; }

 private:
  enum class Count : std::uint8_t { kIdempotency, kBytes, kCount };

  struct Node;
  struct Fields;

  struct Shard {
    mutable std::mutex mutex;  // Only what `visit` takes is taken under it.
    std::vector<Node*> buckets;
    std::size_t size = 0;
    // Of all in it, or earlier. They change under the mutex.
    std::atomic<UnixMillis> first_expiry = INT64_MAX;
    std::atomic<UnixMillis> first_written = INT64_MAX;
    std::atomic<UnixMillis> searched_at = 0;
  };

  static std::size_t ShardOf(std::string_view key);
  UnixMillis WrittenAt(const Fields& fields) const;
  Row RowOf(const Node& node) const;
  // These four under the shard's mutex.
  static const Node* Find(const Shard& shard, std::string_view key);
  void Unlink(Shard& shard, std::string_view key);
  void Resize(Shard& shard);
  void NoteTimes(Shard& shard, const Fields& fields) const;

  const Clock& clock_;
  const UnixMillis opened_at_;
  Counters<Count> counts_;
  std::array<Shard, kShards> shards_;
};

}  // namespace baton
