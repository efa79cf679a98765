#include "ops/backup.h"

#include <utility>

#include "base/error.h"
#include "txn/common/pacer.h"

namespace baton {

Task<Status> Backup::Start() {
  Result<Snapshot> pinned = co_await database_.snapshots().PinFenced(rest_, executor_);
  BATON_CO_TRY(pinned);
  snapshot_ = *std::move(pinned);
  encoder_.emplace(
      BackupHeader{database_.id(), snapshot_.position(), database_.clock().SettledTime()});
  // The archive can carry on only from commits that no crash will erase.
  co_return co_await database_.log().AwaitSynced(snapshot_.position(), executor_);
}

// Encodes a leaf's worth of keys, or fewer if the chunk is full. Returns whether there are more.
bool Backup::AddKeys() {
  const EpochGuard guard;
  Index::Cursor cursor(database_.store().index(), rest_, false);
  std::span<Record* const> records;
  while (records.empty() && !cursor.done()) records = cursor.Next();
  if (records.empty()) return false;

  std::string_view last;
  for (const Record* const record : records) {
    last = record->key();
    const Version& version = record->VisibleAt(snapshot_.position());
    if (!version.present()) continue;
    encoder_->Add(RowOf(*record, version, database_.clock()));
    ++keys_;
    if (encoder_->buffered_bytes() >= kChunkBytes) break;
  }
  rest_.ResumeAfter(last, false);
  return true;
}

// Likewise for a shard of a system table. Those keep no old versions, but an id that has gone since
// the snapshot had outlived its lifetime. For a lease that has, see LeaseTable::Adopt.
bool Backup::AddSystemRows() {
  const std::span<const SystemTable* const> tables = database_.system_tables().all();
  if (shard_keys_.empty()) {
    if (table_ < tables.size() && shard_ == tables[table_]->shard_count()) {
      ++table_;
      shard_ = 0;
    }
    if (table_ == tables.size()) return false;
    tables[table_]->VisitShard(shard_++,
                               [this](const Row& row) { shard_keys_.emplace_back(row.key); });
  }
  for (; !shard_keys_.empty() && encoder_->buffered_bytes() < kChunkBytes; shard_keys_.pop_back()) {
    tables[table_]->VisitKey(shard_keys_.back(), [this](const Row& row) {
      if (row.commit <= snapshot_.position()) encoder_->Add(row);
    });
  }
  return true;
}

Task<Result<Backup::Chunk>> Backup::Next() {
  if (!snapshot_) BATON_CO_TRY(co_await Start());
  bool more = true;
  for (Pacer pacer(executor_); more && encoder_->buffered_bytes() < kChunkBytes;) {
    has_all_keys_ = has_all_keys_ || !AddKeys();
    more = !has_all_keys_ || AddSystemRows();
    co_await pacer.After(Index::Cursor::kBatchMax);
  }
  BATON_CO_TRY(snapshot_.Check());
  co_return Chunk{more ? encoder_->Take() : encoder_->Finish(), snapshot_.position(), keys_, !more};
}

}  // namespace baton
