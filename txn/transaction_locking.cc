// A transaction's locking reads.
//
// A queue alone buys nothing under a fixed snapshot: each waiter would wake to a stale one, and
// abort. So a locking read moves the snapshot up to what it has locked, which is sound whenever
// everything read so far is the same at the new snapshot. The transaction might as well have
// started there.

#include <algorithm>
#include <set>
#include <utility>

#include "base/atomics.h"
#include "base/error.h"
#include "base/pause_point.h"
#include "txn/engine.h"
#include "txn/expiry.h"
#include "txn/read/merged_cursor.h"
#include "txn/read/page_builder.h"
#include "txn/transaction.h"
#include "txn/waiting.h"

namespace baton {
namespace {

// A scan that passes this many unavailable keys asks for a bookmark to be kept.
constexpr std::size_t kWorthABookmark = 128;

}  // namespace

Task<Result<Record*>> Transaction::Lock(std::string_view key, Locking locking) {
  BATON_CO_TRY(engine_.limits().CheckKey(key));
  BATON_CO_TRY(engine_.limits().CheckWrites(locker_.held().size(), 0));
  LockRequest request{.key = key};
  if (locking == Locking::kWait) request.timeout = options_.lock_timeout;
  const std::size_t held_before = locker_.held().size();
  const Result<Record*> record = co_await engine_.locks.Acquire(locker_, request, caller_);
  if (locker_.held().size() == held_before) co_return record;
  named_bytes_ += key.size();
  BATON_CO_TRY(Charge());
  if (IsOverdue((*record)->newest(), engine_.clock())) {
    BATON_CO_TRY(co_await ExpireLocked(std::span(&*record, 1), *caller_.executor));
  }
  co_return record;
}

// The one rule for overdue keys: whoever locks one commits its delete first, and then goes on as if
// the expirer had been on time. That passes over locked keys, and a hot one is never unlocked.
Task<Result<Position>> Transaction::ExpireLocked(std::span<Record* const> overdue, Executor& here) {
  for (const Record* const record : overdue) {
    // A coarse read set may have a key that was never shown, and the delete would conflict with it.
    const Version& version = record->newest();
    const bool unseen = reads_.coarsened() && version.commit <= snapshot_.position() &&
                        version.expires_at < first_expiry_seen_;
    if (unseen) reads_.Remove(record->key());
  }
  return CommitExpiry(engine_, overdue, here);
}

Task<Status> Transaction::LockInOrder(std::vector<std::string>& keys) {
  std::ranges::sort(keys);
  Position newest = 0;
  Pacer pacer(*caller_.executor);
  for (const std::string& key : keys) {
    const Result<Record*> record = co_await Lock(key, Locking::kWait);
    BATON_CO_TRY(record);
    newest = std::max(newest, (*record)->newest().commit);
    co_await pacer.After(1);
  }
  // The last holder has freed its slot, but an earlier commit may still hold V below its versions.
  engine_.waits.CountCall(WaitKind::kVisibility);
  co_await engine_.inserter().UntilVisible(newest, *caller_.executor, WaitKind::kVisibility);
  co_return Status();
}

Task<Status> Transaction::AdvanceSnapshot(Position newest) {
  if (snapshot_ && newest <= snapshot_.position()) co_return Status();
  engine_.waits.CountCall(WaitKind::kVisibility);
  co_await engine_.inserter().UntilVisible(newest, *caller_.executor, WaitKind::kVisibility);
  Snapshot next = PinVisible();
  if (!reads_.empty()) BATON_CO_TRY(co_await CheckReadsHoldAt(next.position()));
  snapshot_ = std::move(next);
  co_return Status();
}

Task<Status> Transaction::CheckReadsHoldAt(Position later) {
  Status changed;
  Pacer pacer(*caller_.executor);
  for (ReadSet::Cursor cursor(reads_, engine_.store.index()); changed.ok() && !cursor.done();) {
    std::size_t visited = 0;
    {
      const EpochGuard guard;
      for (const Record* const record : cursor.Next()) {
        ++visited;
        if (record->At(snapshot_.position()).over_commit.load() > later) continue;
        changed = ReadOverwritten(record->key());
        break;
      }
    }
    co_await pacer.After(visited);
  }
  BATON_CO_TRY(snapshot_.Check());
  co_return changed;
}

Task<Result<std::optional<Entry>>> Transaction::LockKey(std::string key, Locking locking) {
  BATON_CO_TRY(CheckWritable());
  if (locking == Locking::kSkipLocked) {
    co_return Error(Code::kInvalidArgument, "only a scan can skip locked keys");
  }
  const Result<Record*> record = co_await Lock(key, locking);
  BATON_CO_TRY(record);
  BATON_CO_TRY(co_await AdvanceSnapshot((*record)->newest().commit));
  co_return ReadKey(key);
}

// Reads a page and locks its keys. If any has changed by then, moves the snapshot and starts again.
// What is locked stays as it is, so each round can be upset only by keys that are new to the page.
Task<Result<Page>> Transaction::LockPage(const ScanOptions& options) {
  BATON_CO_TRY(CheckWritable());
  TakeSnapshot(options.continues);
  const std::size_t held_before = locker_.held().size();
  while (true) {
    PageBuilder builder(options, engine_.limits());
    const Result<std::size_t> records = co_await FillPage(options, builder);
    BATON_CO_TRY(records);
    const std::vector<Item>& items = builder.page.items;
    if (locker_.held().size() > held_before) {
      std::set<std::string_view> wanted;
      for (const Item& item : items) wanted.insert(item.key);
      engine_.locks.Release(locker_, held_before,
                            [&wanted](const Record& held) { return !wanted.contains(held.key()); });
    }

    // The page is held through every wait for a lock.
    std::uint64_t page_bytes = 0;
    for (const Item& item : items) page_bytes += sizeof item + item.key.size() + item.value.size();
    named_bytes_ += page_bytes;
    Status locked = Charge();
    Position newest = 0;
    Pacer pacer(*caller_.executor);
    for (auto item = items.begin(); locked.ok() && item != items.end(); ++item) {
      const Result<Record*> record = co_await Lock(item->key, options.locking);
      locked = record.status();
      if (record.ok()) newest = std::max(newest, (*record)->newest().commit);
      co_await pacer.After(1);
    }
    named_bytes_ -= page_bytes;
    BATON_CO_TRY(locked);
    if (newest <= snapshot_.position()) {
      // Without the snapshot, the tombstone of a key that was deleted meanwhile may be gone.
      BATON_CO_TRY(snapshot_.Check());
      if (remembers_reads()) reads_.Add(builder.Covered(), *records);
      co_return std::move(builder.page);
    }
    BATON_CO_TRY(co_await AdvanceSnapshot(newest));
  }
}

// One pass over the newest versions. Gives the number of keys that it could not use.
Task<Result<std::size_t>> Transaction::LockAvailable(const ScanOptions& options, KeyRange range,
                                                     PageBuilder& builder) {
  BATON_CO_TRY(engine_.limits().CheckWrites(locker_.held().size(), 0));
  const std::size_t held_before = locker_.held().size();
  Position newest = 0;
  Status failure;
  std::set<const Record*> vanished;
  std::vector<Record*> overdue;  // Counters that the transaction's own adds will start afresh.
  const auto take = [&](std::string_view key, Record* record, const baton::Write* own) {
    const bool held_already = record != nullptr && LockTable::Holds(locker_, *record);
    const auto stored = [&]() -> const Version* {
      if (record == nullptr) return nullptr;
      const Version& version = record->newest();
      const bool live = version.present() && (held_already || !IsOverdue(version, engine_.clock()));
      return live ? &version : nullptr;
    };
    const auto leaves = [own](const Version* version) {
      return own == nullptr ? version != nullptr : own->Leaves(version != nullptr);
    };
    if (!leaves(stored())) {
      const bool is_for_others = own != nullptr && stored() != nullptr &&
                                 !Record::IsHeld(record->lock.load()) &&
                                 !engine_.locks.Bars(locker_, *record);
      if (is_for_others) engine_.work.PassOn(key);
      return true;
    }
    if (record == nullptr) record = &engine_.store.FindOrCreate(KeySpace::kUser, key);
    BATON_PAUSE("lock: found record");
    // The pruner may be looking at the record or moving it, and offers it to nobody after.
    bool locked = false;
    SpinUntil([&] {
      const bool held = Record::IsHeld(record->lock.load());
      locked = engine_.locks.TryAcquire(locker_, *record);
      if (locked || held || engine_.locks.Bars(locker_, *record)) return true;
      if (own == nullptr && !record->newest().present()) return true;
      record = &engine_.store.FindOrCreate(KeySpace::kUser, key);
      return false;
    });
    if (!locked) return true;
    const Version* const version = stored();
    if (!leaves(version)) {  // Its last holder deleted it a moment ago.
      vanished.insert(record);
      return true;
    }
    if (version == nullptr && record->newest().present()) overdue.push_back(record);
    newest = std::max(newest, record->newest().commit);
    const Result<std::optional<EntryView>> view = View(key, version, own);
    failure = view.status();
    return view.ok() && builder.Add(key, **view);
  };

  std::size_t passed = 0;
  Pacer pacer(*caller_.executor);
  for (MergedCursor cursor(engine_.store.index(), writes_, range, options.reverse);
       !cursor.done();) {
    const std::size_t visited = cursor.Step(take);
    passed += visited;
    if (!cursor.done()) co_await pacer.After(visited);
  }
  if (!vanished.empty()) {
    engine_.locks.Release(locker_, held_before,
                          [&vanished](const Record& held) { return vanished.contains(&held); });
  }
  if (!overdue.empty()) {
    std::ranges::sort(overdue, {}, &Record::key);
    const Result<Position> expired = co_await ExpireLocked(overdue, *caller_.executor);
    BATON_CO_TRY(expired);
    newest = *expired;
  }
  BATON_CO_TRY(failure);

  if (!builder.page.items.empty()) BATON_CO_TRY(co_await AdvanceSnapshot(newest));
  // Not the range: every worker's delete falls in every other's, and they would abort each other.
  for (const Item& item : builder.page.items) {
    if (remembers_reads()) reads_.Add(item.key);
  }
  co_return passed - builder.page.items.size();
}

Task<Result<Page>> Transaction::TakeAvailable(const ScanOptions& options) {
  BATON_CO_TRY(CheckWritable());
  if (options.range.empty()) co_return Page();
  skipped_locks_ = true;
  WorkQueues& work = engine_.work;
  engine_.waits.CountCall(WaitKind::kWork);
  // No job can arrive in a range that it holds itself.
  const bool may_wait = std::ranges::all_of(lock_ranges_, [&options](const KeyRange& held) {
    return held.Intersect(options.range).empty();
  });
  const Instant deadline =
      may_wait ? std::min(caller_.deadline, engine_.clock().Now() + options.wait) : Instant();

  while (true) {
    const std::optional<WorkQueues::Bookmark> bookmark =
        work.Consult(options.range, options.reverse);
    KeyRange range = options.range;
    if (bookmark) {
      range = bookmark->rest;
      const std::optional<std::string_view> own = own_keys_.First(options.range, options.reverse);
      if (own && !range.Contains(*own)) range.RestartAt(*own, options.reverse);
    }
    PageBuilder builder(options, engine_.limits());
    const Result<std::size_t> passed = co_await LockAvailable(options, range, builder);
    BATON_CO_TRY(passed);

    if (!builder.page.items.empty() || engine_.clock().Now() >= deadline) {
      // Without room for another range, scans of this one are only slower.
      if (!bookmark && *passed >= kWorthABookmark) {
        (void)work.Register(options.range, options.reverse);
      }
      co_return std::move(builder.page);
    }
    if (caller_.stop.stop_requested()) {
      co_return Error(Code::kAborted, "cancelled while waiting for a key to come free");
    }
    if (bookmark) {
      co_await work.AwaitOffer(options.range, options.reverse, bookmark->offers, deadline, writes_,
                               caller_);
    } else {
      BATON_CO_TRY(work.Register(options.range, options.reverse));
    }
  }
}

}  // namespace baton
