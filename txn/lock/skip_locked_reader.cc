#include "txn/lock/skip_locked_reader.h"

#include <algorithm>
#include <optional>
#include <string>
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
    PageBuilder builder(options, *env_.limits);
    Pass pass{builder};
    BATON_CO_TRY(co_await LockAvailable(options, pass));

    if (!builder.page.items.empty() || env_.clock.Now() >= deadline) {
      // Without room for another range, scans of this one are only slower.
      if (!pass.offers && pass.passed - builder.page.items.size() >= kWorthABookmark) {
        (void)work.Register(options.range, options.reverse);
      }
      co_return std::move(builder.page);
    }
    if (caller_.stop.stop_requested()) {
      co_return Error(Code::kAborted, "cancelled while waiting for a key to come free");
    }
    if (pass.offers) {
      co_await work.AwaitOffer(options.range, options.reverse, *pass.offers, deadline, writes_,
                               caller_);
    } else {
      BATON_CO_TRY(work.Register(options.range, options.reverse));
    }
  }
}

Task<> SkipLockedReader::Walk(const ScanOptions& options, Pass& pass) {
  using Kind = WorkQueues::Bookmark::Kind;
  const bool reverse = options.reverse;
  const auto take = [this, &pass](std::string_view key, Record* record, const KeyWrite* own) {
    pass.stopped = !Take(key, record, own, pass);
    return !pass.stopped;
  };
  // The bookmarks know nothing of the keys that are available to this transaction alone.
  std::optional<std::string> own;

  Pacer pacer(*caller_.executor);
  for (KeyRange left = options.range; !left.empty();) {
    WorkQueues::Bookmark next{Kind::kRest, left};
    if (auto bookmark = env_.work.FindBookmark(options.range, reverse, left)) {
      next = *std::move(bookmark);
      if (!pass.offers) {
        pass.offers = next.offers;
        own = own_keys_.First(options.range, reverse);
      }
    }
    if (next.kind == Kind::kNotFound) {
      co_await caller_.executor->GiveWay();
      continue;
    }
    if (own && (reverse ? !next.stretch.EndsAfter(KeyAfter(*own)) : *own <= next.stretch.start)) {
      next = {Kind::kRest, left};
      next.stretch.RestartAt(*own, reverse);
    }

    for (MergedCursor cursor(env_.store.index(), writes_, next.stretch, reverse); !cursor.done();) {
      const std::size_t visited = cursor.Step(take);
      pass.passed += visited;
      if (!cursor.done()) co_await pacer.After(visited);
    }
    if (pass.stopped || next.kind == Kind::kRest) break;
    left.ResumeAfter(next.stretch.start, reverse);
    co_await pacer.After(1);
  }
}

Task<Status> SkipLockedReader::LockAvailable(const ScanOptions& options, Pass& pass) {
  BATON_CO_TRY(env_.limits->CheckWrites(locker_.held().size(), 0));
  const std::size_t held_before = locker_.held().size();
  co_await Walk(options, pass);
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

  const std::vector<Item>& items = pass.builder.page.items;
  if (!items.empty()) BATON_CO_TRY(co_await reader_.AdvanceSnapshot(pass.newest));
  // Not the range: every worker's delete falls in every other's, and they would abort each other.
  for (const Item& item : items) reader_.Remember(item.key);
  co_return Status();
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
