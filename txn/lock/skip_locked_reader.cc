#include "txn/lock/skip_locked_reader.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "base/atomics.h"
#include "base/error.h"
#include "base/pause_point.h"
#include "txn/common/pacer.h"
#include "txn/read/merged_cursor.h"

namespace baton {
namespace {

// A scan that passes this many unavailable keys asks for a bookmark to be kept.
constexpr std::size_t kWorthABookmark = 128;

}  // namespace

Task<Result<Page>> SkipLockedReader::Scan(ScanOptions options) {
  if (options.range.empty()) co_return Page();
  has_scanned_ = true;
  WorkQueues& work = env_.work;
  env_.waits.CountCall(WaitKind::kWork);
  const Instant deadline = std::min(caller_.deadline, env_.clock.Now() + options.wait);

  while (true) {
    const std::optional<WorkQueues::Bookmark> bookmark =
        work.FindBookmark(options.range, options.reverse);
    KeyRange range = options.range;
    if (bookmark) {
      range = bookmark->rest;
      const std::optional<std::string_view> own = own_keys_.First(options.range, options.reverse);
      if (own && !range.Contains(*own)) range.RestartAt(*own, options.reverse);
    }
    PageBuilder builder(options, *env_.limits);
    const Result<std::size_t> passed = co_await LockAvailable(range, options.reverse, builder);
    BATON_CO_TRY(passed);

    if (!builder.page.items.empty() || env_.clock.Now() >= deadline) {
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

Task<Result<std::size_t>> SkipLockedReader::LockAvailable(KeyRange range, bool reverse,
                                                          PageBuilder& builder) {
  BATON_CO_TRY(env_.limits->CheckWrites(locker_.held().size(), 0));
  const std::size_t held_before = locker_.held().size();
  Pass pass{builder};
  const auto take = [this, &pass](std::string_view key, Record* record, const KeyWrite* own) {
    return Take(key, record, own, pass);
  };

  std::size_t passed = 0;
  Pacer pacer(*caller_.executor);
  for (MergedCursor cursor(env_.store.index(), writes_, range, reverse); !cursor.done();) {
    const std::size_t visited = cursor.Step(take);
    passed += visited;
    if (!cursor.done()) co_await pacer.After(visited);
  }
  if (!pass.vanished.empty()) {
    env_.locks.Release(locker_, held_before,
                       [&pass](const Record& held) { return pass.vanished.contains(&held); });
  }
  if (!pass.overdue.empty()) {
    std::ranges::sort(pass.overdue, {}, &Record::key);
    reader_.PrepareToExpire(pass.overdue);
    const Result<Position> expired =
        co_await env_.pipeline.CommitExpiry(pass.overdue, *caller_.executor);
    BATON_CO_TRY(expired);
    pass.newest = *expired;
  }
  BATON_CO_TRY(pass.failure);

  const std::vector<Item>& items = builder.page.items;
  if (!items.empty()) BATON_CO_TRY(co_await reader_.AdvanceSnapshot(pass.newest));
  // Not the range: every worker's delete falls in every other's, and they would abort each other.
  for (const Item& item : items) reader_.Remember(item.key);
  co_return passed - items.size();
}

bool SkipLockedReader::Take(std::string_view key, Record* record, const KeyWrite* own, Pass& pass) {
  const bool held_already = record != nullptr && LockTable::Holds(locker_, *record);
  const auto stored = [&]() -> const Version* {
    if (record == nullptr) return nullptr;
    const Version& version = record->newest();
    const bool live = version.present() && (held_already || !version.IsOverdue(env_.clock));
    return live ? &version : nullptr;
  };
  const auto is_delayed = [this](const Version* version) {
    return version != nullptr && version->IsDelayed(env_.clock);
  };
  const auto exists_for_us = [&](const Version* version) {
    if (own == nullptr) return version != nullptr && !is_delayed(version);
    return own->LeavesKey(version != nullptr) &&
           !is_delayed(own->replacement() != nullptr ? own->replacement() : version);
  };
  if (!exists_for_us(stored())) {
    const bool is_for_others = own != nullptr && stored() != nullptr && !is_delayed(stored()) &&
                               !Record::IsHeld(record->lock.load()) &&
                               !env_.locks.IsBlockedByRange(locker_, *record);
    if (is_for_others) env_.work.PassOn(key);
    return true;
  }

  if (record == nullptr) record = &env_.store.FindOrCreate(KeySpace::kUser, key);
  BATON_PAUSE("lock: found record");
  // The pruner may be looking at the record or moving it, and offers it to nobody after.
  bool locked = false;
  SpinUntil([&] {
    const bool held = Record::IsHeld(record->lock.load());
    locked = env_.locks.TryAcquire(locker_, *record);
    if (locked || held || env_.locks.IsBlockedByRange(locker_, *record)) return true;
    if (own == nullptr && !record->newest().present()) return true;
    record = &env_.store.FindOrCreate(KeySpace::kUser, key);
    return false;
  });
  if (!locked) return true;

  const Version* const version = stored();
  if (!exists_for_us(version)) {
    pass.vanished.insert(record);
    return true;
  }
  if (version == nullptr && record->newest().present()) pass.overdue.push_back(record);
  pass.newest = std::max(pass.newest, record->newest().commit);
  const Result<std::optional<EntryView>> view = reader_.View(key, version, own);
  pass.failure = view.status();
  return view.ok() && pass.builder.Add(key, **view);
}

}  // namespace baton
