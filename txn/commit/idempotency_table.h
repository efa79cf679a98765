#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "base/counters.h"
#include "txn/commit/idempotency_record.h"
#include "txn/commit/system_table.h"
#include "txn/common/limits.h"

namespace baton {

// The idempotency records, in a hash table. A day's ids can far outnumber the keys, and need no
// order and no old versions, so each is one small allocation rather than an entry in the index.
//
// Threads: any method, from any thread. Whoever finds, puts or erases one holds its key's lock in
//          KeySpace::kIdempotency, unless it is recovery.
class IdempotencyTable final : public SystemTable {
 public:
  IdempotencyTable(const CurrentLimits& limits, const Clock& clock)
      : limits_(limits), clock_(clock), opened_at_(clock.SteadyTime()) {}
  ~IdempotencyTable();
  IdempotencyTable(const IdempotencyTable&) = delete;
  IdempotencyTable& operator=(const IdempotencyTable&) = delete;

  // A record ends at the time that it was given, or sooner if the limit on its life has been
  // lowered since.
  std::optional<StoredIdempotencyRecord> FindLive(std::string_view key) const;
  // The keys of a shard's records that have ended. Gives none if the shard was searched in the last
  // 64th of the default lifetime, so that a record is visited only so often in its life. For one
  // with a shorter life of its own it searches sooner, the smaller the shard is.
  std::vector<std::string> FindEnded(std::size_t number, UnixMillis now);

  // The version that stores a record from now on, for the default time if `ttl` is 0.
  std::unique_ptr<Version> Encode(const IdempotencyRecord& record,
                                  std::chrono::milliseconds ttl) const {
    const bool is_own = ttl.count() != 0;
    return EncodeIdempotencyRecord(record, {is_own ? ttl : limits_->idempotency_ttl, is_own},
                                   clock_);
  }

  // Fails with TOO_MANY_IDS if the records have used up their budget, so that they never crowd out
  // data.
  Status CheckRoom() const;
  std::uint64_t budget_bytes() const { return limits_->memory_bytes / 4; }
  std::uint64_t bytes() const { return counts_[Count::kBytes]; }

  void Put(std::string_view key, std::string_view value, Position commit,
           UnixMillis expires_at) override;
  void Erase(std::string_view key) override;
  std::size_t shard_count() const override { return kShards; }
  // Both visit records that have ended too.
  void VisitShard(std::size_t number, const Visitor& visit) const override;
  void VisitKey(std::string_view key, const Visitor& visit) const override;
  std::uint64_t count() const override { return counts_[Count::kRecords]; }

 private:
  // Each is walked whole under its mutex, so there are many.
  static constexpr std::size_t kShards = 1024;

  enum class Count : std::uint8_t { kRecords, kBytes, kCount };

  struct Node;
  struct Fields;
  struct Life;

  // Of some records, or earlier.
  struct Earliest {
    bool MayHaveEnded(UnixMillis now, std::chrono::milliseconds limit) const {
      return expiry <= now || written <= now - limit.count();
    }

    std::atomic<UnixMillis> expiry = INT64_MAX;
    std::atomic<UnixMillis> written = INT64_MAX;
  };

  struct Shard {
    mutable std::mutex mutex;  // Only what `visit` takes is taken under it.
    std::vector<Node*> buckets;
    std::size_t size = 0;
    // These change under the mutex.
    Earliest by_default;
    Earliest own;  // Of the records with a lifetime of their own.
    std::atomic<UnixMillis> searched_at = 0;
    std::atomic<std::int64_t> searched_size = 0;
  };

  static std::size_t ShardOf(std::string_view key);
  static std::size_t BucketOf(std::string_view key, std::size_t buckets);
  Life LifeOf(const Fields& fields) const;
  UnixMillis EndOf(const Fields& fields) const;
  bool IsWorthSearching(const Shard& shard, UnixMillis now) const;
  Row RowOf(const Node& node) const;
  // These four under the shard's mutex.
  static const Node* Find(const Shard& shard, std::string_view key);
  void Unlink(Shard& shard, std::string_view key);
  void Resize(Shard& shard);
  void NoteTimes(Shard& shard, const Fields& fields) const;

  const CurrentLimits& limits_;
  const Clock& clock_;
  const UnixMillis opened_at_;
  Counters<Count> counts_;
  std::array<Shard, kShards> shards_;
};

}  // namespace baton
