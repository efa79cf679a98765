#include "txn/recovery/loader.h"

#include <algorithm>
#include <utility>

#include "base/checksum.h"
#include "base/cores.h"
#include "base/error.h"
#include "txn/commit/commit_record.h"
#include "wal/record_batch.h"

namespace baton {
namespace {

constexpr std::size_t kLoadBatchBytes = kMiB;
constexpr std::size_t kKeysPerReclaim = 16'384;
constexpr int kPartsPerThread = 4;

}  // namespace

Loader::Loader(Store& store, const SystemTables& system_tables, LeaseTable& leases,
               const Clock& clock, int threads, ProgressCallback on_progress,
               std::function<void()> make_room)
    : store_(store),
      system_tables_(system_tables),
      leases_(leases),
      clock_(clock),
      threads_(threads > 0 ? threads : std::clamp(UsableCores(), 1, 32)),
      progress_(clock, std::move(on_progress)),
      make_room_(std::move(make_room)),
      work_(threads_) {}

Status Loader::LoadTier(const Tier& tier) {
  for (KeyRange& part : tier.Partition(threads_ * kPartsPerThread)) {
    work_.Add([this, &tier, part = std::move(part)] { return LoadPart(tier, part); });
  }
  return work_.Finish();
}

Status Loader::LoadPart(const Tier& tier, const KeyRange& part) {
  std::size_t keys = 0;
  return tier.Load(part, [&](const Row& row) {
    if (++keys % kKeysPerReclaim == 0) {
      Reclaim();
      progress_.Report("loading the tier: {} keys so far", store_.key_count());
    }
    const EpochGuard guard;
    Load(row);
  });
}

Status Loader::Apply(std::string_view record, Position commit) {
  CommitReader reader(record);
  while (reader.Next()) ++mutations_;
  BATON_TRY(reader.Check());
  newest_stamp_ = std::max(newest_stamp_, reader.time());
  wal::AppendToBatch(gathering_, record, commit);
  if (gathering_.size() >= kLoadBatchBytes) Dispatch();
  return {};
}

void Loader::Dispatch() {
  BATON_CHECK(work_.Finish().ok());  // Apply has checked the records.
  Reclaim();
  make_room_();
  applying_ = std::exchange(gathering_, {});
  for (int partition = 0; partition < threads_; ++partition) {
    work_.Add([this, partition] { return ApplyPartition(partition); });
  }
  progress_.Report("replaying: {} writes and {} keys so far", mutations_, store_.key_count());
}

void Loader::Finish() {
  Dispatch();
  BATON_CHECK(work_.Finish().ok());
  Reclaim();
  // Only now can the pruner be told of records, since none of them will be removed behind its back.
  for (Index::Cursor cursor(store_.index(), {}, false); has_timers_or_leases_ && !cursor.done();) {
    const EpochGuard guard;
    for (Record* const record : cursor.Next()) {
      const Version& version = record->newest();
      if (version.expires_at() != 0 || version.IsDelayed(clock_)) store_.Enqueue(*record);
      if (version.lease() != 0) leases_.Adopt(*record);
    }
  }
}

Status Loader::ApplyPartition(int partition) {
  const EpochGuard guard;
  return wal::VisitBatch(applying_, [this, partition](std::string_view record, Position commit) {
    for (CommitReader reader(record); const std::optional<Mutation> mutation = reader.Next();) {
      if (static_cast<int>(Checksum(mutation->key) % threads_) == partition) {
        Load(mutation->At(commit));
      }
    }
    return Status();
  });
}

void Loader::Load(const Row& row) {
  const UnixMillis expires_at = clock_.ToSteady(row.expires_at);
  if (row.space != KeySpace::kUser) {
    SystemTable& table = system_tables_.Of(row.space);
    return row.value ? table.Put(row.key, *row.value, row.commit, expires_at)
                     : table.Erase(row.key);
  }
  const Metadata metadata = ToSteady(row.metadata, clock_);
  if ((expires_at != 0 || metadata.lease != 0 || metadata.delayed_until != 0) &&
      !has_timers_or_leases_) {
    has_timers_or_leases_ = true;
  }
  std::unique_ptr<Version> version = Version::Make(row.value, expires_at, metadata);
  version->commit = row.commit;
  store_.Load(row.key, std::move(version));
}

void Loader::Reclaim() {
  if (const std::unique_lock lock(reclaim_mutex_, std::try_to_lock); lock) {
    store_.reclaimer().Collect();
  }
}

}  // namespace baton
