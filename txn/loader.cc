#include "txn/loader.h"

#include <algorithm>
#include <thread>
#include <utility>

#include "base/error.h"
#include "txn/commit_record.h"
#include "wal/record_batch.h"

namespace baton {
namespace {

constexpr std::size_t kLoadBatchBytes = 256 * kKiB;
constexpr std::size_t kKeysPerTidy = 16'384;
constexpr int kPartsPerThread = 4;

}  // namespace

Loader::Loader(Store& store, const DatabaseOptions& options)
    : store_(store),
      threads_(options.recovery_threads > 0
                   ? options.recovery_threads
                   : std::clamp(static_cast<int>(std::thread::hardware_concurrency()), 1, 32)),
      progress_(*options.clock, options.narrator),
      work_(threads_) {}

Status Loader::LoadTier(const Tier& tier) {
  for (KeyRange& part : tier.Partition(threads_ * kPartsPerThread)) {
    work_.Add([this, &tier, part = std::move(part)] { return LoadPart(tier, part); });
  }
  return work_.Finish();
}

Status Loader::LoadPart(const Tier& tier, const KeyRange& part) {
  std::size_t keys = 0;
  return tier.Load(part, [&](SpacedKey key, std::unique_ptr<Version> version) {
    if (++keys % kKeysPerTidy == 0) {
      Tidy();
      progress_.Report("loading the tier: {} keys so far", store_.key_count());
    }
    const EpochGuard guard;
    store_.Load(key.space(), key.key(), std::move(version));
  });
}

Status Loader::Add(std::string_view record, Position commit) {
  BATON_TRY(CommitReader(record).Check());
  wal::AppendToBatch(batch_, record, commit);
  ++added_;
  if (batch_.size() >= kLoadBatchBytes) Dispatch();
  return {};
}

void Loader::Dispatch() {
  work_.Add([this, batch = std::exchange(batch_, {})] { return Apply(batch); });
  progress_.Report("replaying: {} records and {} keys so far", added_, store_.key_count());
}

void Loader::Finish() {
  Dispatch();
  BATON_CHECK(work_.Finish().ok());  // Add has checked the records.
}

void Loader::DropDeleted() {
  Finish();
  const EpochGuard guard;
  for (Record* const record : store_.TakeQueued()) {
    record->queued.store(false);
    if (!record->newest().present()) store_.TryRemove(*record, record->newest());
  }
}

Status Loader::Apply(std::string_view batch) {
  Tidy();
  const EpochGuard guard;
  return wal::VisitBatch(batch, [this](std::string_view record, Position commit) {
    for (CommitReader reader(record); const std::optional<Mutation> mutation = reader.Next();) {
      std::optional<std::string_view> value;
      if (mutation->kind == Mutation::Kind::kPut) value = mutation->value;
      std::unique_ptr<Version> version = Version::Make(value, value ? mutation->expires_at : 0);
      version->commit = commit;
      store_.Replay(mutation->space, mutation->key, std::move(version));
    }
    return Status();
  });
}

void Loader::Tidy() {
  if (const std::unique_lock lock(tidy_mutex_, std::try_to_lock); lock) {
    store_.reclaimer().Collect();
  }
}

}  // namespace baton
