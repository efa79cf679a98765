#include "txn/lock/locking_reader.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/error.h"
#include "txn/common/pacer.h"

namespace baton {

Task<Result<Record*>> LockingReader::Lock(std::string_view key, Locking locking) {
  BATON_CO_TRY(env_.limits->CheckKey(key));
  BATON_CO_TRY(env_.limits->CheckWrites(locker_.held().size(), 0));
  LockRequest request{.key = key};
  if (locking == Locking::kWait) request.timeout = options_.lock_timeout;
  const std::size_t held_before = locker_.held().size();
  const Result<Record*> record = co_await env_.locks.Acquire(locker_, request, caller_);
  if (locker_.held().size() == held_before) co_return record;
  footprint_bytes_ += key.size();
  BATON_CO_TRY(charge_.Update());
  if ((*record)->newest().IsOverdue(env_.clock)) {
    const std::span overdue(&*record, 1);
    reader_.PrepareToExpire(overdue);
    BATON_CO_TRY(co_await env_.pipeline.CommitExpiry(overdue, *caller_.executor));
  }
  co_return record;
}

Task<Status> LockingReader::LockRanges(std::span<const KeyRange> ranges) {
  BATON_CO_TRY(co_await env_.locks.AcquireRanges(locker_, ranges, options_.lock_timeout, caller_));
  // Whoever was in the ranges has reserved by now, and the snapshot must be above them all.
  co_await env_.snapshots.AwaitAllVisible(*caller_.executor);
  co_return Status();
}

Task<Status> LockingReader::LockKeys(std::span<const std::string> sorted_keys) {
  Position newest = 0;
  Pacer pacer(*caller_.executor);
  for (const std::string& key : sorted_keys) {
    const Result<Record*> record = co_await Lock(key, Locking::kWait);
    BATON_CO_TRY(record);
    newest = std::max(newest, (*record)->newest().commit);
    co_await pacer.After(1);
  }
  // The last holder has freed its slot, but an earlier commit may still hold V below its versions.
  co_await env_.snapshots.AwaitVisible(newest, *caller_.executor);
  co_return Status();
}

Task<Result<std::optional<Entry>>> LockingReader::Get(std::string key, Locking locking) {
  const Result<Record*> record = co_await Lock(key, locking);
  BATON_CO_TRY(record);
  BATON_CO_TRY(co_await reader_.AdvanceSnapshot((*record)->newest().commit));
  co_return reader_.ReadKey(key);
}

// Reads a page and locks its keys. If any has changed by then, moves the snapshot and starts again.
// What is locked stays as it is, so each round can be upset only by keys that are new to the page.
Task<Result<Page>> LockingReader::Scan(ScanOptions options) {
  reader_.TakeSnapshot(options.continues);
  const std::size_t held_before = locker_.held().size();
  while (true) {
    PageBuilder builder(options, *env_.limits);
    const Result<std::size_t> records = co_await reader_.FillPage(options, builder);
    BATON_CO_TRY(records);
    const std::vector<Item>& items = builder.page.items;
    if (locker_.held().size() > held_before) {
      std::set<std::string_view> wanted;
      for (const Item& item : items) wanted.insert(item.key);
      env_.locks.Release(locker_, held_before,
                         [&wanted](const Record& held) { return !wanted.contains(held.key()); });
    }

    // The page is held through every wait for a lock.
    std::uint64_t page_bytes = 0;
    for (const Item& item : items) page_bytes += sizeof item + item.key.size() + item.value.size();
    footprint_bytes_ += page_bytes;
    Status locked = charge_.Update();
    Position newest = 0;
    Pacer pacer(*caller_.executor);
    for (auto item = items.begin(); locked.ok() && item != items.end(); ++item) {
      const Result<Record*> record = co_await Lock(item->key, options.locking);
      locked = record.status();
      if (record.ok()) newest = std::max(newest, (*record)->newest().commit);
      co_await pacer.After(1);
    }
    footprint_bytes_ -= page_bytes;
    BATON_CO_TRY(locked);
    if (newest <= reader_.snapshot().position()) {
      // Without the snapshot, the tombstone of a key that was deleted meanwhile may be gone.
      BATON_CO_TRY(reader_.snapshot().Check());
      reader_.Remember(builder.Covered(options.range), *records);
      co_return std::move(builder.page);
    }
    BATON_CO_TRY(co_await reader_.AdvanceSnapshot(newest));
  }
}

}  // namespace baton
