#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/task.h"
#include "baton/status.h"
#include "baton/types.h"
#include "txn/commit/write_set.h"
#include "txn/read/known_gap.h"
#include "txn/read/page_builder.h"
#include "txn/read/snapshot_source.h"
#include "txn/ssi/conflicts.h"
#include "txn/ssi/read_only_validator.h"
#include "txn/ssi/read_set.h"

namespace baton {

// One transaction's view of the data: its snapshot, overlaid with its own writes. It takes no
// locks.
//
// The isolation level lives here. It decides when a snapshot is taken, whether reads are validated
// as they are made or remembered for the commit, and which overwrites are conflicts.
//
// Threads:  one at a time. Tasks start and end on `executor`.
// Lifetime: outlived by all that it is given.
class SnapshotReader {
 public:
  struct Env {
    const Index& index;
    const SnapshotSource& snapshots;
    ReadOnlyValidator& validator;
    Conflicts& conflicts;
    const CurrentLimits& limits;
  };

  // `options` may change until the first read.
  SnapshotReader(const Env& env, const TransactionOptions& options, const WriteSet& writes,
                 Executor& executor)
      : env_(env), options_(options), writes_(writes), executor_(executor), reads_(*env.limits) {}

  // Narrows the fence of a deferrable transaction to all that it will read.
  void ConfineTo(const KeyRange& range) { fenced_ = range; }

  // With `continues`, read committed keeps its last snapshot.
  Task<Result<std::optional<Entry>>> Get(std::string_view key, bool continues = false);
  Task<Result<Page>> Scan(ScanOptions options, RowSink* sink);
  Task<Result<std::uint64_t>> Count(KeyRange range);

  // As Get, for a transaction that may write. That never waits.
  Result<std::optional<Entry>> ReadKey(std::string_view key, bool continues = false);

  // Call after a put or an add is buffered, and after writes are rolled back.
  void NoteWrite(std::string_view key) { known_gap_.NoteWrite(key); }
  void NoteRollback() { known_gap_.Clear(); }

  // Makes the scan that is under way fail with ABORTED, and every later one. On `executor`.
  void Cancel() { cancelled_ = true; }
  // Gives up the snapshot, and forgets the reads.
  void Clear();

  const Snapshot& snapshot() const { return snapshot_; }
  const ReadSet& reads() const { return reads_; }

  // The steps of a locking read.

  // Takes a snapshot if one is due. With `keep`, read committed keeps its last one.
  void TakeSnapshot(bool keep);
  // Moves the snapshot up to the commit at `newest` or beyond, unless it is there already. That is
  // sound if everything read so far is the same at the new snapshot, since the transaction might as
  // well have started there. Fails with CONFLICT otherwise.
  Task<Status> AdvanceSnapshot(Position newest);
  // Reads a page without remembering that. Gives the number of records that it passed.
  Task<Result<std::size_t>> FillPage(const ScanOptions& options, PageBuilder& builder);
  // What the transaction sees of a key. Either pointer may be null. Valid until the next read.
  Result<std::optional<EntryView>> View(std::string_view key, const Version* stored,
                                        const KeyWrite* own);
  // Both do nothing at read committed, or for a read-only transaction.
  void Remember(std::string_view key, const Index::Hint& hint = {});
  void Remember(KeyRange range, std::size_t records);

  // Call before the transaction itself expires these keys, which it has just locked. A coarsened
  // read set may cover a key that was never read. This takes such keys out of it, or the
  // transaction would conflict with its own expiry of them.
  void PrepareToExpire(std::span<Record* const> overdue);

  // The steps of a commit.

  bool has_reads_to_validate() const {
    return options_.isolation == Isolation::kSerializable && !reads_.empty();
  }
  // For one that has written nothing after all: it is a read-only transaction that stamps late.
  Task<Status> ValidateAsReadOnly();
  // Fails with CONFLICT if a write to this record, which may be null, has lost to another already.
  Status CheckNotOverwritten(const Record* record, const KeyWrite& write) const;

 private:
  static constexpr UnixMillis kNoExpirySeen = INT64_MAX;

  bool validates_each_read() const;
  bool remembers_reads() const;
  bool needs_fence() const;

  // As TakeSnapshot, but it can make a fence.
  Task<Status> PrepareSnapshot(bool keep);
  Task<Result<std::optional<Entry>>> ValidateAndReadKey(std::string key);
  // Calls `visit(key, entry)` on what the transaction sees until it returns false. Gives the number
  // of records passed.
  template <typename Visit>
  Task<Result<std::size_t>> Walk(const KeyRange& range, bool reverse, Visit visit);
  // It may move from the range.
  Task<Status> RememberOrValidate(KeyRange& range, std::size_t records);
  void NoteExpiry(const Version* shown) {
    if (shown != nullptr && shown->expires_at() != 0) {
      first_expiry_seen_ = std::min(first_expiry_seen_, shown->expires_at());
    }
  }

  // Fails with CONFLICT if anything read so far is not the same at `later`, which is visible.
  Task<Status> CheckReadsHoldAt(Position later);
  Status ReadOverwritten(std::string_view key) const;

  const Env& env_;
  const TransactionOptions& options_;
  const WriteSet& writes_;
  Executor& executor_;
  KeyRange fenced_;
  Snapshot snapshot_;
  ReadSet reads_;
  UnixMillis first_expiry_seen_ = kNoExpirySeen;  // Of all the versions that it has been shown.
  KnownGap known_gap_;
  std::string scratch_;
  bool cancelled_ = false;
};

}  // namespace baton
