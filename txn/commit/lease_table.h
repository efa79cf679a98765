#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "txn/commit/system_table.h"
#include "txn/common/caller.h"
#include "txn/common/limits.h"
#include "txn/common/locked_key.h"

namespace baton {

// The leases, with the keys of each and when it runs out.
//
// Only a lease's grant and its end are logged, as its row in KeySpace::kLeases. Each key's version
// names its lease, and the lists here are rebuilt from those at a start. Deadlines are in memory
// alone, so a renewal is one look-up under one of many mutexes.
//
// A put does not lock its lease, so keys that share one are written side by side. Instead it lists
// its key here before it commits, while it holds the key's lock. Whoever ends a lease first closes
// it to more keys, and then locks those that are listed. So it waits for every such put.
//
// Threads:   any method, from any thread.
// Invariant: a lease lists every key whose newest version names it, and those about to.
class LeaseTable final : public SystemTable {
 public:
  struct Size {
    std::size_t keys;
    std::uint64_t bytes;
  };

  LeaseTable(const CurrentLimits& limits, const Clock& clock);
  virtual ~LeaseTable();

  // A lease's row.
  static std::string KeyOf(LeaseId id);
  static LeaseId IdOf(std::string_view key);
  static std::unique_ptr<Version> Encode(std::chrono::milliseconds ttl, std::string_view owner);
  static std::chrono::milliseconds TtlOf(std::string_view value);

  // What takes `rights` fails with CONDITION_FAILED for a lease that is unknown or whose time is
  // up, and with PERMISSION_DENIED for one that they do not cover. Null stands for all rights.

  Result<LeaseInfo> Renew(LeaseId id, const LeaseRights* rights = nullptr);
  Result<LeaseInfo> Show(LeaseId id, const LeaseRights* rights = nullptr) const;
  LeasePage List(LeaseId after, const LeaseRights* rights = nullptr) const;
  bool Contains(LeaseId id) const;
  // In order. It holds the mutex only for a moment at a time, so it may miss a key that joins
  // meanwhile. None can join a lease that is closed.
  std::vector<std::string> KeysOf(LeaseId id) const;

  // For the commit pipeline. Before a commit: lists the keys whose puts name a lease, or none.
  Status Attach(std::span<const LockedKey> writes, const LeaseRights* rights);
  // Likewise on a follower, whatever its own clock says of those leases.
  void AttachDecided(std::span<const LockedKey> writes, Position commit);
  // If that commit then fails.
  void Revert(std::span<const LockedKey> writes);
  // For a key that leaves a lease.
  void Detach(LeaseId id, std::string_view key);

  // For recovery, once all rows are loaded. A backup can have keys whose lease ended while it was
  // being taken, and that lease is then made anew, for a minute.
  void Adopt(const Record& record);
  // Gives every lease its full time.
  void RestartClocks();

  // Some of the leases whose time is up. Each is given once, unless RetryLater is called for it.
  std::vector<LeaseId> TakeOverdue(std::size_t count_max);
  void RetryLater(LeaseId id);

  // For the holder of the lock on a lease's row, who is about to end it. After the first two, the
  // lease takes no more keys. CloseOverdue fails if the overdue one has gone, though another
  // may have its id by now.
  Result<Size> Close(LeaseId id, const LeaseRights* rights);
  Result<Size> CloseOverdue(LeaseId id);
  void Reopen(LeaseId id);

  void Put(std::string_view key, std::string_view value, Position commit,
           UnixMillis expires_at) override;
  void Erase(std::string_view key) override;
  std::size_t shard_count() const override { return kShards; }
  void VisitShard(std::size_t number, const Visitor& visit) const override;
  void VisitKey(std::string_view key, const Visitor& visit) const override;
  std::uint64_t count() const override { return count_.load(); }

 private:
  static constexpr std::size_t kShards = 128;

  struct Lease;
  struct Shard;

  Shard& ShardOf(LeaseId id) const;
  void AdoptKey(LeaseId id, std::string_view key, Position commit);
  Status AttachKey(LeaseId id, std::string_view key, const LeaseRights* rights);

  // These under the shard's mutex.
  Lease* Find(LeaseId id) const;
  Result<Lease*> FindUsable(LeaseId id, Instant now, const LeaseRights* rights) const;
  Lease& FindOrCreate(LeaseId id);
  void LookAt(LeaseId id, Lease& lease, Instant when);
  static LeaseInfo Describe(LeaseId id, const Lease& lease, Instant now);
  static void Visit(LeaseId id, const Lease& lease, const Visitor& visit);

  const CurrentLimits& limits_;
  const Clock& clock_;
  std::atomic<std::uint64_t> count_ = 0;
  std::atomic<std::size_t> rounds_ = 0;  // Of TakeOverdue.
  mutable std::vector<Shard> shards_;
};

}  // namespace baton
