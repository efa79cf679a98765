// A transaction's plain reads: its snapshot, overlaid with its own writes.

#include <utility>

#include "base/error.h"
#include "txn/engine.h"
#include "txn/read/merged_cursor.h"
#include "txn/read/page_builder.h"
#include "txn/reading.h"
#include "txn/transaction_step.h"
#include "txn/waiting.h"

namespace baton {

Task<Result<std::optional<Entry>>> Transaction::Get(std::string key, Locking locking) {
  if (Fingerprint* print = Fingerprinting("get", true)) print->Add(key);
  return Step([&]() -> Task<Result<std::optional<Entry>>> {
    if (locking != Locking::kNone) return LockKey(std::move(key), locking);
    if (certifies_reads() || needs_fence()) return CertifyAndReadKey(std::move(key));
    return ReadKey(key);
  });
}

Task<Result<Page>> Transaction::Scan(ScanOptions options) {
  if (Fingerprint* print = Fingerprinting("scan", true)) {
    print->Add(options.range.start).Add(options.range.end);
  }
  return Step([&] { return ReadPage(std::move(options)); });
}

Task<Result<std::uint64_t>> Transaction::Count(KeyRange range) {
  if (Fingerprint* print = Fingerprinting("count", true)) print->Add(range.start).Add(range.end);
  return Step([&] { return CountKeys(std::move(range)); });
}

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

bool Transaction::needs_fence() const {
  return options_.isolation == Isolation::kSerializable && options_.deferrable && !snapshot_;
}

void Transaction::TakeSnapshot(bool keep) {
  if (snapshot_ && (keep || options_.isolation != Isolation::kReadCommitted)) return;
  snapshot_ = options_.read_only ? engine_.snapshots.Pin([this] { return engine_.log->durable(); })
                                 : PinVisible();
}

Task<Status> Transaction::PrepareSnapshot(bool keep) {
  if (!needs_fence()) {
    TakeSnapshot(keep);
    return Status();
  }
  return Then(Fence(engine_, fenced_, *caller_.executor), [this](Result<Snapshot> fence) {
    if (!fence.ok()) return fence.status();
    snapshot_ = *std::move(fence);
    return Status();
  });
}

Result<std::optional<EntryView>> Transaction::View(std::string_view key, const Version* stored,
                                                   const baton::Write* own) {
  NoteExpiry(stored);
  return own == nullptr ? ViewOf(stored) : own->Preview(key, stored, scratch_);
}

Result<std::optional<Entry>> Transaction::ReadKey(std::string_view key) {
  BATON_TRY(engine_.limits().CheckKey(key));
  TakeSnapshot(false);
  const baton::Write* const own = writes_.Find(key);
  if (remembers_reads() && (own == nullptr || own->replacement == nullptr)) reads_.Add(key);

  const EpochGuard guard;
  const Record* const record = engine_.store.index().Find(key);
  const Version* const stored = record == nullptr ? nullptr : &record->At(snapshot_.position());
  BATON_TRY(snapshot_.Check());
  const Result<std::optional<EntryView>> view = View(key, stored, own);
  BATON_TRY(view);
  return CopyOf(*view);
}

Task<Result<std::optional<Entry>>> Transaction::CertifyAndReadKey(std::string key) {
  BATON_CO_TRY(engine_.limits().CheckKey(key));
  BATON_CO_TRY(co_await PrepareSnapshot(false));
  if (certifies_reads()) {
    const Status certified =
        co_await CertifyKey(engine_, key, snapshot_.position(), *caller_.executor);
    BATON_CO_TRY(snapshot_.Check());
    BATON_CO_TRY(certified);
  }
  co_return ReadKey(key);
}

template <typename Visit>
Task<Result<std::size_t>> Transaction::Walk(KeyRange range, bool reverse, Visit visit) {
  const Position position = snapshot_.position();
  Status failure;
  const auto visit_key = [&](std::string_view key, const Record* record, const baton::Write* own) {
    const Version* const stored = record == nullptr ? nullptr : &record->At(position);
    NoteExpiry(stored);
    if (own == nullptr) return !stored->present() || visit(key, *ViewOf(stored));
    const Result<std::optional<EntryView>> view = View(key, stored, own);
    failure = view.status();
    return view.ok() && (!*view || visit(key, **view));
  };

  std::size_t records = 0;
  Pacer pacer(*caller_.executor);
  for (MergedCursor cursor(engine_.store.index(), writes_, range, reverse); !cursor.done();) {
    const std::size_t visited = cursor.Step(visit_key);
    records += visited;
    if (!cursor.done()) co_await pacer.After(visited);
    if (cancellation_) co_return Status(Code::kAborted, *cancellation_);
  }
  BATON_CO_TRY(snapshot_.Check());
  // An error about a value tells something of it too, and a savepoint may let it go on.
  if (!failure.ok() && remembers_reads()) reads_.Add(range, records);
  BATON_CO_TRY(failure);
  co_return records;
}

Task<Result<std::size_t>> Transaction::FillPage(const ScanOptions& options, PageBuilder& builder) {
  const auto add = [this, &options, &builder](std::string_view key, EntryView entry) {
    // Only deletes of its own make a gap that costs more than the keys which are really there.
    if (builder.page.items.empty() && !writes_.writes().empty()) {
      known_gap_.NoteScan(options, key, snapshot_.position());
    }
    return builder.Add(key, entry);
  };
  return Walk(known_gap_.Narrow(options, snapshot_.position()), options.reverse, add);
}

Task<Status> Transaction::NoteRead(const KeyRange& range, std::size_t records) {
  if (remembers_reads()) reads_.Add(range, records);
  if (!certifies_reads()) return Status();
  return Then(CertifyRange(engine_, range, snapshot_.position(), *caller_.executor),
              [this](const Status& certified) {
                BATON_TRY(snapshot_.Check());
                return certified;
              });
}

Task<Result<Page>> Transaction::ReadPage(ScanOptions options) {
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

Task<Result<std::uint64_t>> Transaction::CountKeys(KeyRange range) {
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
