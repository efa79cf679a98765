#include "ops/backup.h"

#include <utility>

#include "base/error.h"
#include "txn/reading.h"
#include "txn/waiting.h"

namespace baton {

Task<Status> Backup::Start() {
  Engine& engine = database_.engine();
  Result<Snapshot> fence = co_await Fence(engine, rest_, executor_);
  BATON_CO_TRY(fence);
  snapshot_ = *std::move(fence);
  encoder_.emplace(
      BackupHeader{database_.id(), snapshot_.position(), engine.clock().SettledTime()});
  // The archive can carry on only from commits that no crash will erase.
  co_return co_await AwaitSynced(engine, snapshot_.position(), executor_);
}

// Encodes a leaf's worth of keys, or fewer if the chunk is full. Returns whether there are more.
bool Backup::AddKeys() {
  const Engine& engine = database_.engine();
  const EpochGuard guard;
  Index::Cursor cursor(engine.store.index(), rest_, false);
  std::span<Record* const> records;
  while (records.empty() && !cursor.done()) records = cursor.Next();
  if (records.empty()) return false;

  std::string_view last;
  for (const Record* const record : records) {
    last = record->key();
    const Version& version = record->At(snapshot_.position());
    if (!version.present()) continue;
    encoder_->Add(RowOf(*record, version, engine.clock()));
    ++keys_;
    if (encoder_->buffered_bytes() >= kChunkBytes) break;
  }
  rest_.ResumeAfter(last, false);
  return true;
}

// Likewise for a shard's worth. A receipt that has gone since the snapshot had ended by then, and
// so before any restore.
bool Backup::AddReceipts() {
  const IdempotencyTable& receipts = database_.engine().receipts;
  if (receipt_keys_.empty()) {
    if (shard_ == IdempotencyTable::kShards) return false;
    receipts.Visit(shard_++, [this](const Row& row) { receipt_keys_.emplace_back(row.key); });
  }
  for (; !receipt_keys_.empty() && encoder_->buffered_bytes() < kChunkBytes;
       receipt_keys_.pop_back()) {
    receipts.Visit(receipt_keys_.back(), [this](const Row& row) {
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
    more = !has_all_keys_ || AddReceipts();
    co_await pacer.After(Index::Cursor::kBatchMax);
  }
  BATON_CO_TRY(snapshot_.Check());
  co_return Chunk{more ? encoder_->Take() : encoder_->Finish(), snapshot_.position(), keys_, !more};
}

}  // namespace baton
