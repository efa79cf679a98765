#include "txn/commit/lease_table.h"

#include <absl/container/btree_map.h>
#include <absl/container/btree_set.h>

#include <algorithm>
#include <mutex>
#include <utility>

#include "base/coding.h"
#include "base/error.h"

namespace baton {
namespace {

constexpr std::size_t kShownKeyBytes = 256 * kKiB;
constexpr std::size_t kListedEachShard = 64;
constexpr std::chrono::seconds kPauseBeforeEndingAgain{1};
constexpr std::chrono::minutes kTtlOfAdopted{1};
constexpr std::size_t kCopiedAtOnceBytes = 64 * kKiB;
constexpr std::size_t kBytesEachKey = 32;  // Counts against those sizes, beside its text.

Status HasEnded(LeaseId id) {
  return Error(Code::kConditionFailed, "lease {} has ended, or was never granted", id);
}

// The lease that the write gives its key, unless the key has that already.
LeaseId JoinedBy(const LockedKey& write) {
  const LeaseId id = write.written->lease();
  return id == 0 || id == write.record->newest().lease() ? 0 : id;
}

std::string LeaseRowValue(std::chrono::milliseconds ttl, std::string_view owner) {
  std::string value;
  PutVarint(value, ttl.count());
  PutString(value, owner);
  return value;
}

}  // namespace

struct LeaseTable::Lease {
  Size Close() {
    closed = true;
    return {keys.size(), key_bytes};
  }

  std::chrono::milliseconds ttl{0};
  std::string owner;
  Position granted = 0;
  Instant deadline;
  Instant look_at;  // Its place in `agenda`. A renewal leaves that alone.
  bool closed = false;
  LeaseKeys keys;
  std::uint64_t key_bytes = 0;
};

// B-trees, since a renewal finds them cold, and a binary tree would miss the cache at each level.
struct LeaseTable::Shard {
  mutable std::mutex mutex;  // Only what a Visitor takes is taken under it.
  absl::btree_map<LeaseId, std::unique_ptr<Lease>> leases;
  absl::btree_set<std::pair<Instant, LeaseId>> agenda;
};

LeaseTable::LeaseTable(const CurrentLimits& limits, const Clock& clock)
    : limits_(limits), clock_(clock), shards_(kShards) {}

LeaseTable::~LeaseTable() = default;

LeaseTable::Shard& LeaseTable::ShardOf(LeaseId id) const { return shards_[id % kShards]; }

std::string LeaseTable::KeyOf(LeaseId id) {
  std::string key;
  PutFixed(key, id);
  return key;
}

LeaseId LeaseTable::IdOf(std::string_view key) { return Decoder(key).Fixed<LeaseId>(); }

std::unique_ptr<Version> LeaseTable::Encode(std::chrono::milliseconds ttl, std::string_view owner) {
  return Version::Make(LeaseRowValue(ttl, owner));
}

std::chrono::milliseconds LeaseTable::TtlOf(std::string_view value) {
  return std::chrono::milliseconds(
      std::min<std::uint64_t>(Decoder(value).Varint(), kDurationMax.count()));
}

LeaseTable::Lease* LeaseTable::Find(LeaseId id) const {
  const auto& leases = ShardOf(id).leases;
  const auto found = leases.find(id);
  return found == leases.end() ? nullptr : found->second.get();
}

Result<LeaseTable::Lease*> LeaseTable::FindUsable(LeaseId id, Instant now,
                                                  const LeaseRights* rights) const {
  Lease* const lease = Find(id);
  if (lease == nullptr || lease->deadline <= now) return HasEnded(id);
  if (rights == nullptr || rights->MayUse(lease->owner, lease->keys)) return lease;
  return Error(
      Code::kPermissionDenied,
      "this token may not use lease {}, which is another's or has keys that it may not write", id);
}

LeaseTable::Lease& LeaseTable::FindOrCreate(LeaseId id) {
  std::unique_ptr<Lease>& lease = ShardOf(id).leases[id];
  if (lease == nullptr) {
    lease = std::make_unique<Lease>();
    ++count_;
  }
  return *lease;
}

void LeaseTable::LookAt(LeaseId id, Lease& lease, Instant when) {
  ShardOf(id).agenda.erase({std::exchange(lease.look_at, when), id});
  ShardOf(id).agenda.emplace(when, id);
}

LeaseInfo LeaseTable::Describe(LeaseId id, const Lease& lease, Instant now) {
  return {id, lease.ttl, std::chrono::floor<std::chrono::milliseconds>(lease.deadline - now),
          lease.keys.size()};
}

// The time is read under the mutex, so that a lease which has been found overdue stays so.
Result<LeaseInfo> LeaseTable::Renew(LeaseId id, const LeaseRights* rights) {
  const std::scoped_lock lock(ShardOf(id).mutex);
  const Instant now = clock_.Now();
  const Result<Lease*> lease = FindUsable(id, now, rights);
  BATON_TRY(lease);
  (*lease)->deadline = now + (*lease)->ttl;
  return Describe(id, **lease, now);
}

Result<LeaseInfo> LeaseTable::Show(LeaseId id, const LeaseRights* rights) const {
  const std::scoped_lock lock(ShardOf(id).mutex);
  const Instant now = clock_.Now();
  const Result<Lease*> found = FindUsable(id, now, rights);
  BATON_TRY(found);
  const Lease* const lease = *found;
  LeaseInfo info = Describe(id, *lease, now);
  std::size_t bytes = 0;
  for (auto key = lease->keys.begin(); key != lease->keys.end() && bytes < kShownKeyBytes; ++key) {
    bytes += kBytesEachKey + info.keys.emplace_back(*key).size();
  }
  return info;
}

// Each shard gives its first few, so the page is complete up to where the first of those stopped.
LeasePage LeaseTable::List(LeaseId after, const LeaseRights* rights) const {
  LeasePage page;
  for (const Shard& shard : shards_) {
    const std::scoped_lock lock(shard.mutex);
    const Instant now = clock_.Now();
    std::size_t passed = 0;
    for (auto next = shard.leases.upper_bound(after); next != shard.leases.end(); ++next) {
      const LeaseId id = next->first;
      const Lease& lease = *next->second;
      if (page.resume_after != 0 && id > page.resume_after) break;
      if (lease.deadline > now && (rights == nullptr || rights->MayUse(lease.owner, lease.keys))) {
        page.leases.push_back(Describe(id, lease, now));
      }
      if (++passed == kListedEachShard) page.resume_after = id;
    }
  }
  if (page.resume_after != 0) {
    std::erase_if(page.leases, [&](const LeaseInfo& one) { return one.id > page.resume_after; });
  }
  std::ranges::sort(page.leases, {}, &LeaseInfo::id);
  return page;
}

bool LeaseTable::Contains(LeaseId id) const {
  const std::scoped_lock lock(ShardOf(id).mutex);
  return Find(id) != nullptr;
}

Status LeaseTable::Attach(std::span<const LockedKey> writes, const LeaseRights* rights) {
  for (std::size_t i = 0; i < writes.size(); ++i) {
    const LeaseId id = writes[i].written->lease();
    if (id == 0 || !writes[i].is_put) continue;
    if (Status attached = AttachKey(id, writes[i].record->key(), rights); !attached.ok()) {
      Revert(writes.first(i));
      return attached;
    }
  }
  return {};
}

Status LeaseTable::AttachKey(LeaseId id, std::string_view key, const LeaseRights* rights) {
  const std::scoped_lock lock(ShardOf(id).mutex);
  const Result<Lease*> found = FindUsable(id, clock_.Now(), rights);
  BATON_TRY(found);
  Lease* const lease = *found;
  if (lease->closed) return Error(Code::kConditionFailed, "lease {} is being ended", id);
  if (lease->keys.contains(key)) return {};
  if (!limits_->CheckWrites(lease->keys.size() + 1, lease->key_bytes + key.size()).ok()) {
    return Error(Code::kTooLarge,
                 "lease {} has as many keys as one transaction may delete: {} keys or {}", id,
                 limits_->transaction_keys, FormatSize(limits_->transaction_bytes));
  }
  lease->keys.emplace(key);
  lease->key_bytes += key.size();
  return {};
}

void LeaseTable::Revert(std::span<const LockedKey> writes) {
  for (const LockedKey& write : writes) {
    if (const LeaseId id = JoinedBy(write); id != 0) Detach(id, write.record->key());
  }
}

void LeaseTable::Detach(LeaseId id, std::string_view key) {
  const std::scoped_lock lock(ShardOf(id).mutex);
  Lease* const lease = Find(id);
  if (lease == nullptr) return;
  const auto listed = lease->keys.find(key);
  if (listed == lease->keys.end()) return;
  lease->keys.erase(listed);
  lease->key_bytes -= key.size();
}

void LeaseTable::AttachDecided(std::span<const LockedKey> writes, Position commit) {
  for (const LockedKey& write : writes) {
    if (const LeaseId id = JoinedBy(write); id != 0) AdoptKey(id, write.record->key(), commit);
  }
}

void LeaseTable::Adopt(const Record& record) {
  AdoptKey(record.newest().lease(), record.key(), record.newest().commit);
}

void LeaseTable::AdoptKey(LeaseId id, std::string_view key, Position commit) {
  const std::scoped_lock lock(ShardOf(id).mutex);
  Lease& lease = FindOrCreate(id);
  if (lease.granted == 0) {
    lease.granted = commit;
    lease.ttl = kTtlOfAdopted;
  }
  lease.keys.emplace_hint(lease.keys.end(), key);
  lease.key_bytes += key.size();
}

void LeaseTable::RestartClocks() {
  for (Shard& shard : shards_) {
    const std::scoped_lock lock(shard.mutex);
    const Instant now = clock_.Now();
    for (const auto& [id, lease] : shard.leases) {
      lease->deadline = now + lease->ttl;
      LookAt(id, *lease, lease->deadline);
    }
  }
}

std::vector<LeaseId> LeaseTable::TakeOverdue(std::size_t count_max) {
  std::vector<LeaseId> overdue;
  if (count() == 0) return overdue;
  const Instant now = clock_.Now();
  // The shards take turns at being first, or the last would starve when too many are due.
  for (std::size_t first = rounds_++, i = 0; i < kShards; ++i) {
    Shard& shard = ShardOf(first + i);
    const std::scoped_lock lock(shard.mutex);
    while (!shard.agenda.empty() && shard.agenda.begin()->first <= now &&
           overdue.size() < count_max) {
      const LeaseId id = shard.agenda.begin()->second;
      if (Lease& lease = *Find(id); lease.deadline > now) {
        LookAt(id, lease, lease.deadline);
      } else {
        shard.agenda.erase(shard.agenda.begin());
        overdue.push_back(id);
      }
    }
  }
  return overdue;
}

void LeaseTable::RetryLater(LeaseId id) {
  const std::scoped_lock lock(ShardOf(id).mutex);
  if (Lease* const lease = Find(id)) LookAt(id, *lease, clock_.Now() + kPauseBeforeEndingAgain);
}

Result<LeaseTable::Size> LeaseTable::Close(LeaseId id, const LeaseRights* rights) {
  const std::scoped_lock lock(ShardOf(id).mutex);
  const Result<Lease*> lease = FindUsable(id, clock_.Now(), rights);
  BATON_TRY(lease);
  return (*lease)->Close();
}

Result<LeaseTable::Size> LeaseTable::CloseOverdue(LeaseId id) {
  const std::scoped_lock lock(ShardOf(id).mutex);
  Lease* const lease = Find(id);
  if (lease == nullptr || lease->deadline > clock_.Now()) return HasEnded(id);
  return lease->Close();
}

std::vector<std::string> LeaseTable::KeysOf(LeaseId id) const {
  std::vector<std::string> copy;
  while (true) {
    const std::scoped_lock lock(ShardOf(id).mutex);
    const Lease* const lease = Find(id);
    if (lease == nullptr) return copy;
    const LeaseKeys& keys = lease->keys;
    auto next = copy.empty() ? keys.begin() : keys.upper_bound(copy.back());
    for (std::size_t bytes = 0; next != keys.end() && bytes < kCopiedAtOnceBytes; ++next) {
      bytes += kBytesEachKey + copy.emplace_back(*next).size();
    }
    if (next == keys.end()) return copy;
  }
}

void LeaseTable::Reopen(LeaseId id) {
  const std::scoped_lock lock(ShardOf(id).mutex);
  if (Lease* const lease = Find(id)) lease->closed = false;
}

void LeaseTable::Put(std::string_view key, std::string_view value, Position commit,
                     UnixMillis /*expires_at*/) {
  const LeaseId id = IdOf(key);
  Decoder decoder(value);
  decoder.Varint();
  const std::scoped_lock lock(ShardOf(id).mutex);
  Lease& lease = FindOrCreate(id);
  lease.ttl = TtlOf(value);
  lease.owner = decoder.String();
  lease.granted = commit;
  lease.deadline = clock_.Now() + lease.ttl;
  LookAt(id, lease, lease.deadline);
}

void LeaseTable::Erase(std::string_view key) {
  const LeaseId id = IdOf(key);
  Shard& shard = ShardOf(id);
  const std::scoped_lock lock(shard.mutex);
  const Lease* const lease = Find(id);
  if (lease == nullptr) return;
  shard.agenda.erase({lease->look_at, id});
  shard.leases.erase(id);
  --count_;
}

void LeaseTable::Visit(LeaseId id, const Lease& lease, const Visitor& visit) {
  const std::string key = KeyOf(id);
  const std::string value = LeaseRowValue(lease.ttl, lease.owner);
  visit({KeySpace::kLeases, key, value, lease.granted, 0});
}

void LeaseTable::VisitShard(std::size_t number, const Visitor& visit) const {
  const std::scoped_lock lock(shards_[number].mutex);
  for (const auto& [id, lease] : shards_[number].leases) Visit(id, *lease, visit);
}

void LeaseTable::VisitKey(std::string_view key, const Visitor& visit) const {
  const LeaseId id = IdOf(key);
  const std::scoped_lock lock(ShardOf(id).mutex);
  if (const Lease* const lease = Find(id)) Visit(id, *lease, visit);
}

}  // namespace baton
