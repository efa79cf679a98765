#include "txn/follower_applier.h"

#include <algorithm>
#include <functional>

#include "base/error.h"
#include "base/quote.h"

namespace baton {

Status FollowerApplier::Check(const wal::LogEntry& entry) {
  if (entry.kind != wal::LogEntry::Kind::kData) return {};
  return wal::VisitRecords(entry.bytes(), 0, 0, [](std::string_view record, Position /*commit*/) {
    return CommitReader(record).Check();
  });
}

Status FollowerApplier::Apply(const wal::LogEntry& entry, Position start) {
  if (entry.kind != wal::LogEntry::Kind::kData) return {};
  return wal::VisitRecords(entry.bytes(), start, env_.inserter.tail(),
                           std::bind_front(&FollowerApplier::ApplyRecord, this));
}

Status FollowerApplier::ApplyRecord(std::string_view record, Position commit) {
  CommitReader reader(record);
  Locker locker;
  WriteBatch batch;
  Status made = LockAndMakeVersions(reader, commit, locker, batch);
  if (made.ok() && !batch.writes.empty()) {
    env_.pipeline.InstallDecided(batch, commit);
    newest_stamp_ = std::max(newest_stamp_, reader.time());
  }
  env_.locks.Release(locker);
  return made;
}

Status FollowerApplier::LockAndMakeVersions(CommitReader& reader, Position commit, Locker& locker,
                                            WriteBatch& batch) const {
  while (const std::optional<Mutation> mutation = reader.Next()) {
    Record* const record = env_.locks.TryAcquire(locker, mutation->space, mutation->key);
    if (record == nullptr) {
      return Error(Code::kLockBusy, "{} is locked", QuoteBriefly(mutation->key));
    }
    if (locker.held().size() == batch.writes.size()) {
      return Error(Code::kCorruption, "the commit at {} writes a key twice", commit);
    }
    const Row row = mutation->At(commit);
    batch.is_expiry = mutation->kind == Mutation::Kind::kExpire;
    batch.writes.push_back({record, Version::Make(row.value, env_.clock.ToSteady(row.expires_at),
                                                  ToSteady(row.metadata, env_.clock))});
  }
  return reader.Check();
}

}  // namespace baton
