// A transaction's plain reads: its snapshot, overlaid with its own writes.

#include <utility>

#include "base/error.h"
#include "txn/engine.h"
#include "txn/merged_cursor.h"
#include "txn/page_builder.h"
#include "txn/reading.h"
#include "txn/transaction.h"

namespace baton {

// A reader that cannot write is checked as it goes. One that may is checked when it commits.
bool Transaction::certifies_reads() const {
  return options_.isolation == Isolation::kSerializable && options_.read_only &&
         !options_.deferrable;
}

// At kSnapshot too, since a locking read may move the snapshot only if they still hold.
bool Transaction::remembers_reads() const {
  return options_.isolation != Isolation::kReadCommitted && !options_.read_only;
}

Snapshot Transaction::PinVisible() const {
  return engine_.snapshots.Pin([this] { return engine_.inserter().Visible(); });
}

Task<Status> Transaction::PrepareSnapshot(bool keep) {
  if (snapshot_ && (keep || options_.isolation != Isolation::kReadCommitted)) co_return Status();
  if (!options_.read_only) {
    snapshot_ = PinVisible();
  } else if (options_.deferrable && options_.isolation == Isolation::kSerializable) {
    Result<Snapshot> fence = co_await Fence(engine_, fenced_, *caller_.home);
    BATON_CO_TRY(fence);
    snapshot_ = *std::move(fence);
  } else {
    snapshot_ = engine_.snapshots.Pin([this] { return engine_.log->durable(); });
  }
  co_return Status();
}

Result<std::optional<EntryView>> Transaction::View(std::string_view key, const Version* stored,
                                                   const baton::Write* own) {
  if (own == nullptr) return ViewOf(stored);
  return own->ApplyTo(key, stored, CheckBounds::kNo, scratch_);
}

Task<Result<std::optional<Entry>>> Transaction::ReadKey(const std::string& key) {
  BATON_CO_TRY(engine_.limits().CheckKey(key));
  BATON_CO_TRY(co_await PrepareSnapshot(false));
  const Position position = snapshot_.position();

  const baton::Write* const own = writes_.Find(key);
  if (own == nullptr || own->replacement == nullptr) {
    if (remembers_reads()) reads_.Add(key);
    if (certifies_reads()) {
      const Status certified = co_await CertifyKey(engine_, key, position, *caller_.home);
      BATON_CO_TRY(snapshot_.Check());
      BATON_CO_TRY(certified);
    }
  }

  const EpochGuard guard;
  const Record* const record = engine_.store.index().Find(key);
  const Version* const stored = record == nullptr ? nullptr : &record->At(position);
  BATON_CO_TRY(snapshot_.Check());
  const Result<std::optional<EntryView>> view = View(key, stored, own);
  BATON_CO_TRY(view);
  co_return CopyOf(*view);
}

template <typename Visit>
Task<Result<std::size_t>> Transaction::Walk(const KeyRange& range, bool reverse, Visit visit) {
  const Position position = snapshot_.position();
  Status failure;
  const auto visit_key = [&](std::string_view key, const Record* record, const baton::Write* own) {
    const Version* const stored = record == nullptr ? nullptr : &record->At(position);
    if (own == nullptr) return !stored->present() || visit(key, *ViewOf(stored));
    const Result<std::optional<EntryView>> view = View(key, stored, own);
    failure = view.status();
    return view.ok() && (!*view || visit(key, **view));
  };

  std::size_t records = 0;
  Pacer pacer(*caller_.home);
  for (MergedCursor cursor(engine_.store.index(), writes_, range, reverse); !cursor.done();) {
    const std::size_t visited = cursor.Step(visit_key);
    records += visited;
    if (!cursor.done()) co_await pacer.After(visited);
    if (cancellation_) co_return Status(Code::kAborted, *cancellation_);
  }
  BATON_CO_TRY(snapshot_.Check());
  // An error about a value tells something of it too, and a savepoint may let the transaction go
  // on.
  if (!failure.ok() && remembers_reads()) reads_.Add(range, records);
  BATON_CO_TRY(failure);
  co_return records;
}

Task<Result<std::size_t>> Transaction::FillPage(const ScanOptions& options, PageBuilder& builder) {
  return Walk(options.range, options.reverse, [&builder](std::string_view key, EntryView entry) {
    return builder.Add(key, entry);
  });
}

Task<Status> Transaction::NoteRead(const KeyRange& range, std::size_t records) {
  if (remembers_reads()) reads_.Add(range, records);
  if (!certifies_reads()) co_return Status();
  const Status certified =
      co_await CertifyRange(engine_, range, snapshot_.position(), *caller_.home);
  BATON_CO_TRY(snapshot_.Check());
  co_return certified;
}

Task<Result<Page>> Transaction::ReadPage(const ScanOptions& options) {
  BATON_CO_TRY(engine_.limits().CheckRange(options.range));
  if (options.locking == Locking::kSkipLocked) co_return co_await TakeAvailable(options);
  if (options.wait.count() != 0) {
    co_return Error(Code::kInvalidArgument, "only a scan that skips locked keys can wait for one");
  }
  if (options.locking != Locking::kNone) co_return co_await LockPage(options);

  BATON_CO_TRY(co_await PrepareSnapshot(options.continues));
  PageBuilder builder(options, engine_.limits());
  const Result<std::size_t> records = co_await FillPage(options, builder);
  BATON_CO_TRY(records);
  const KeyRange covered = builder.Covered();
  BATON_CO_TRY(co_await NoteRead(covered, *records));
  builder.page.version = snapshot_.position();
  co_return std::move(builder.page);
}

Task<Result<std::uint64_t>> Transaction::CountKeys(const KeyRange& range) {
  BATON_CO_TRY(engine_.limits().CheckRange(range));
  BATON_CO_TRY(co_await PrepareSnapshot(false));
  std::uint64_t count = 0;
  const auto tally = [&count](std::string_view, EntryView) {
    ++count;
    return true;
  };
  const Result<std::size_t> records = co_await Walk(range, false, tally);
  BATON_CO_TRY(records);
  BATON_CO_TRY(co_await NoteRead(range, *records));
  co_return count;
}

}  // namespace baton
