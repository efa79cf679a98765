#include "txn/read/snapshot_reader.h"

#include <utility>

#include "base/error.h"
#include "base/prefetch.h"
#include "base/quote.h"
#include "txn/common/pacer.h"
#include "txn/read/merged_cursor.h"

namespace baton {

// A reader that cannot write is checked as it goes. One that may is checked when it commits.
bool SnapshotReader::validates_each_read() const {
  return options_.isolation == Isolation::kSerializable && options_.read_only &&
         !options_.deferrable;
}

// At snapshot isolation too, since a locking read may move the snapshot only if they still hold.
bool SnapshotReader::remembers_reads() const {
  return options_.isolation != Isolation::kReadCommitted && !options_.read_only;
}

bool SnapshotReader::needs_fence() const {
  return options_.isolation == Isolation::kSerializable && options_.deferrable && !snapshot_;
}

void SnapshotReader::TakeSnapshot(bool keep) {
  if (snapshot_ && (keep || options_.isolation != Isolation::kReadCommitted)) return;
  snapshot_ = options_.read_only ? env_.snapshots.PinDurable() : env_.snapshots.PinVisible();
}

Task<Status> SnapshotReader::PrepareSnapshot(bool keep) {
  if (!needs_fence()) {
    TakeSnapshot(keep);
    return Status();
  }
  return Then(env_.snapshots.PinFenced(fenced_, executor_), [this](Result<Snapshot> fenced) {
    if (!fenced.ok()) return fenced.status();
    snapshot_ = *std::move(fenced);
    return Status();
  });
}

Task<Status> SnapshotReader::AdvanceSnapshot(Position newest) {
  if (snapshot_ && newest <= snapshot_.position()) co_return Status();
  co_await env_.snapshots.AwaitVisible(newest, executor_);
  Snapshot next = env_.snapshots.PinVisible();
  if (!reads_.empty()) BATON_CO_TRY(co_await CheckReadsHoldAt(next.position()));
  snapshot_ = std::move(next);
  co_return Status();
}

void SnapshotReader::Clear() {
  known_gap_.Clear();
  snapshot_ = {};
  reads_.Clear();
}

Task<Result<std::optional<Entry>>> SnapshotReader::Get(std::string_view key, bool continues) {
  if (validates_each_read() || needs_fence()) return ValidateAndReadKey(std::string(key));
  return ReadKey(key, continues);
}

Task<Result<std::optional<Entry>>> SnapshotReader::ValidateAndReadKey(std::string key) {
  BATON_CO_TRY(env_.limits->CheckKey(key));
  BATON_CO_TRY(co_await PrepareSnapshot(false));
  if (validates_each_read()) {
    const Status valid = co_await env_.validator.ValidateKey(key, snapshot_.position(), executor_);
    BATON_CO_TRY(snapshot_.Check());
    BATON_CO_TRY(valid);
  }
  co_return ReadKey(key);
}

Result<std::optional<Entry>> SnapshotReader::ReadKey(std::string_view key, bool continues) {
  BATON_TRY(env_.limits->CheckKey(key));
  TakeSnapshot(continues);
  const KeyWrite* const own = writes_.Find(key);

  const EpochGuard guard;
  Index::Hint hint{};
  const Record* const record = env_.index.Find(key, hint);
  // The commit will stamp the record, and may lock it.
  if (record != nullptr && remembers_reads()) {
    PrefetchBytes<Fetch::kToWrite>(record, sizeof *record);
  }
  if (own == nullptr || own->replacement() == nullptr) Remember(key, hint);
  const Version* const stored =
      record == nullptr ? nullptr : &record->VisibleAt(snapshot_.position());
  BATON_TRY(snapshot_.Check());
  NoteExpiry(stored);
  if (own == nullptr) return CopyOf(ViewOf(stored));
  const Result<std::optional<EntryView>> view = own->Preview(key, stored, scratch_);
  BATON_TRY(view);
  return CopyOf(*view);
}

Result<std::optional<EntryView>> SnapshotReader::View(std::string_view key, const Version* stored,
                                                      const KeyWrite* own) {
  NoteExpiry(stored);
  return own == nullptr ? ViewOf(stored) : own->Preview(key, stored, scratch_);
}

template <typename Visit>
Task<Result<std::size_t>> SnapshotReader::Walk(const KeyRange& range, bool reverse, Visit visit) {
  const Position position = snapshot_.position();
  Status failure;
  const auto visit_key = [&](std::string_view key, const Record* record, const KeyWrite* own) {
    const Version* const stored = record == nullptr ? nullptr : &record->VisibleAt(position);
    NoteExpiry(stored);
    if (own == nullptr) return !stored->present() || visit(key, ViewOfPresent(*stored));
    const Result<std::optional<EntryView>> view = View(key, stored, own);
    failure = view.status();
    return view.ok() && (!*view || visit(key, **view));
  };

  std::size_t records = 0;
  Pacer pacer(executor_);
  for (MergedCursor cursor(env_.index, writes_, range, reverse); !cursor.done();) {
    const std::size_t visited = cursor.Step(visit_key);
    records += visited;
    if (!cursor.done()) co_await pacer.After(visited);
    if (cancelled_) co_return Error(Code::kAborted, "the scan was cancelled");
  }
  BATON_CO_TRY(snapshot_.Check());
  // An error about a value tells something of it too, and a savepoint may let it go on.
  if (!failure.ok()) Remember(range, records);
  BATON_CO_TRY(failure);
  co_return records;
}

Task<Result<std::size_t>> SnapshotReader::FillPage(const ScanOptions& options,
                                                   PageBuilder& builder) {
  const auto add = [this, &options, &builder](std::string_view key, const EntryView& entry) {
    // Only deletes of its own make a gap that costs more than the keys which are really there.
    if (builder.empty() && !writes_.empty()) {
      known_gap_.NoteScan(options, key, snapshot_.position());
    }
    return builder.Add(key, entry);
  };
  const std::optional<KeyRange> narrowed = known_gap_.Narrow(options, snapshot_.position());
  const KeyRange& range = narrowed ? *narrowed : options.range;
  co_return co_await Walk(range, options.reverse, add);
}

Task<Result<Page>> SnapshotReader::Scan(ScanOptions options, RowSink* sink) {
  BATON_CO_TRY(co_await PrepareSnapshot(options.continues));
  PageBuilder builder(options, *env_.limits, sink);
  const Result<std::size_t> records = co_await FillPage(options, builder);
  BATON_CO_TRY(records);
  KeyRange covered = builder.Covered(std::move(options.range));
  BATON_CO_TRY(co_await RememberOrValidate(covered, *records));
  builder.page.version = snapshot_.position();
  co_return std::move(builder.page);
}

Task<Result<std::uint64_t>> SnapshotReader::Count(KeyRange range) {
  BATON_CO_TRY(co_await PrepareSnapshot(false));
  std::uint64_t count = 0;
  const auto tally = [&count](std::string_view, const EntryView&) {
    ++count;
    return true;
  };
  const Result<std::size_t> records = co_await Walk(range, false, tally);
  BATON_CO_TRY(records);
  BATON_CO_TRY(co_await RememberOrValidate(range, *records));
  co_return count;
}

void SnapshotReader::Remember(std::string_view key, const Index::Hint& hint) {
  if (remembers_reads()) reads_.Add(key, hint);
}

void SnapshotReader::Remember(KeyRange range, std::size_t records) {
  if (remembers_reads()) reads_.Add(std::move(range), records);
}

Task<Status> SnapshotReader::RememberOrValidate(KeyRange& range, std::size_t records) {
  if (!validates_each_read()) {
    Remember(std::move(range), records);
    return Status();
  }
  return Then(env_.validator.ValidateRange(range, snapshot_.position(), executor_),
              [this](const Status& valid) {
                BATON_TRY(snapshot_.Check());
                return valid;
              });
}

void SnapshotReader::PrepareToExpire(std::span<Record* const> overdue) {
  for (const Record* const record : overdue) {
    const Version& version = record->newest();
    const bool unseen = reads_.coarsened() && version.commit <= snapshot_.position() &&
                        version.expires_at() < first_expiry_seen_;
    if (unseen) reads_.Remove(record->key());
  }
}

Task<Status> SnapshotReader::ValidateAsReadOnly() {
  const Position position = snapshot_.position();
  Pacer pacer(executor_);
  Status valid;
  for (const auto& [key, hint] : reads_.keys()) {
    if (valid.ok()) valid = co_await env_.validator.ValidateKey(key, position, executor_);
    co_await pacer.After(1);
  }
  for (const KeyRange& range : reads_.ranges()) {
    if (valid.ok()) valid = co_await env_.validator.ValidateRange(range, position, executor_);
  }
  BATON_CO_TRY(snapshot_.Check());
  if (!valid.ok() || !options_.strict) co_return valid;
  co_return co_await CheckReadsHoldAt(env_.snapshots.visible());
}

Task<Status> SnapshotReader::CheckReadsHoldAt(Position later) {
  Status changed;
  Pacer pacer(executor_);
  for (ReadSet::Cursor cursor(reads_, env_.index); changed.ok() && !cursor.done();) {
    std::size_t visited = 0;
    {
      const EpochGuard guard;
      for (const Record* const record : cursor.Next()) {
        ++visited;
        if (record->SeenAt(snapshot_.position()).overwriter_commit() > later) continue;
        changed = ReadOverwritten(record->key());
        break;
      }
    }
    co_await pacer.After(visited);
  }
  BATON_CO_TRY(snapshot_.Check());
  co_return changed;
}

// At snapshot isolation this is the whole rule: the first committer wins. At serializable it only
// spares the log a record that validation would refuse.
Status SnapshotReader::CheckNotOverwritten(const Record* record, const KeyWrite& write) const {
  if (!snapshot_ || options_.isolation == Isolation::kReadCommitted) return {};
  if (options_.isolation == Isolation::kSnapshot) {
    const bool only_adds = write.replacement() == nullptr &&
                           std::ranges::all_of(write.updates(), &DeferredUpdate::adds);
    if (only_adds) return {};
    // Without the snapshot, a tombstone that shows the conflict may be gone.
    BATON_TRY(snapshot_.Check());
  }
  if (record == nullptr || record->newest().commit <= snapshot_.position()) return {};
  const std::string_view key = record->key();
  if (options_.isolation == Isolation::kSnapshot) {
    return env_.conflicts.Report(
        fmt::format("{} changed after this transaction's snapshot", QuoteBriefly(key)),
        {std::string(key)});
  }
  return reads_.Contains(key) ? ReadOverwritten(key) : Status();
}

Status SnapshotReader::ReadOverwritten(std::string_view key) const {
  return env_.conflicts.Report(
      fmt::format("{} changed after this transaction read it", QuoteBriefly(key)),
      {std::string(key)}, reads_.coarsened());
}

}  // namespace baton
