#include "txn/lock/lock_table.h"

#include <algorithm>
#include <thread>
#include <utility>

#include "base/error.h"
#include "base/pause_point.h"
#include "base/quote.h"
#include "txn/commit/idempotency_record.h"

namespace baton {

std::string LockTable::NameOf(const Locker& locker) {
  return locker.id_ == kOneShot ? "a one-shot" : fmt::format("transaction {}", locker.id_);
}

std::string LockTable::NameOf(const Record& record) {
  if (record.space() == KeySpace::kUser) return QuoteBriefly(record.key());
  if (record.space() == KeySpace::kRanges) return std::string(record.key());
  return "idempotency id " + QuoteBriefly(IdOfIdempotencyKey(record.key()));
}

Status LockTable::NotGranted(Code code, std::string_view how, const Record& record) {
  FailureDetails details;
  if (record.space() == KeySpace::kUser) details.keys.emplace_back(record.key());
  return {
      code,
      fmt::format("{} {}, held by {}", how, NameOf(record), NameOf(HolderIn(record.lock.load()))),
      std::move(details)};
}

LockTable::Shard& LockTable::ShardOf(const Record* record) {
  return shards_[reinterpret_cast<std::uintptr_t>(record) % shards_.size()];
}

bool LockTable::TryAcquire(Locker& locker, Record& record) {
  std::uintptr_t word = record.lock.load();
  if ((word & ~kQueued) == WordOf(locker)) return true;
  if (word != Record::kUnlocked || Bars(locker, record) ||
      !record.lock.compare_exchange_strong(word, WordOf(locker))) {
    return false;
  }
  return Keep(locker, record);
}

// It has locked and now looks for ranges, while their holder lists them and then looks for locks.
// So one of the two sees the other.
bool LockTable::Keep(Locker& locker, Record& record) {
  if (Bars(locker, record)) {
    const EpochGuard guard;
    Unlock(locker, record, MayHandOff::kNo);
    return false;
  }
  const auto inspection = locker.LockHeld();
  locker.held_.push_back(&record);
  return true;
}

Record* LockTable::TryAcquire(Locker& locker, KeySpace space, std::string_view key) {
  stats_.CountCall(WaitKind::kKeyLock);
  const EpochGuard guard;
  Record& record = store_.FindOrCreate(space, key);
  BATON_PAUSE("lock: found record");
  return TryAcquire(locker, record) ? &record : nullptr;
}

Task<Result<Record*>> LockTable::Acquire(Locker& locker, LockRequest request,
                                         const Caller& caller) {
  if (Record* const record = TryAcquire(locker, request.space, request.key)) return record;
  return AcquireBehindRanges(locker, request, caller);
}

Task<Result<Record*>> LockTable::AcquireUnlessBarred(Locker& locker, LockRequest request,
                                                     const Caller& caller) {
  if (Record* const record = TryAcquire(locker, request.space, request.key)) return record;
  return QueueFor(locker, request, caller);
}

Task<Result<Record*>> LockTable::QueueFor(Locker& locker, LockRequest request,
                                          const Caller& caller) {
  LockWait wait(locker, *caller.executor);
  wait.hand_off = request.hand_off;
  wait.will_stay = request.timeout.count() != 0;
  if (wait.will_stay && caller.flow_control != nullptr) caller.flow_control->OnWait();
  wait.since = clock_.Now();
  wait.deadline = std::min(caller.deadline, wait.since + request.timeout);
  while (true) {
    const EpochGuard guard;
    wait.record = &store_.FindOrCreate(request.space, request.key);
    if (TryAcquire(locker, *wait.record)) co_return wait.record;
    if (Bars(locker, *wait.record)) co_return nullptr;
    if (!Enqueue(wait)) {
      // A dying record leaves the index in a moment, unless the pruner has lost its core.
      if (wait.record->lock.load() == Record::kDying) {
        BATON_PAUSE("lock: met a dying record");
        std::this_thread::yield();
      }
      continue;
    }
    BATON_PAUSE("lock: enqueued");
    if (!wait.will_stay) {
      Abandon(wait, Code::kLockBusy, "would have to wait for");
    } else if (!locker.held_.empty()) {
      BreakDeadlockThrough(locker);
    }
    break;
  }

  {
    const std::stop_callback on_stop(caller.stop, [this, &wait] {
      Abandon(wait, Code::kAborted, "cancelled while waiting for");
    });
    co_await wait.wakeup.Wait();
  }
  BATON_CO_TRY(wait.outcome);
  if (caller.deadline != Instant::max() && clock_.Now() >= caller.deadline) {
    // The caller is about to stop listening, and would not learn whether it had committed.
    const EpochGuard guard;
    events_.Add(Event::kTimeouts);
    FailureDetails details;
    if (request.space == KeySpace::kUser) details.keys.emplace_back(request.key);
    const std::string message = "the deadline passed while waiting for " + NameOf(*wait.record);
    Unlock(locker, *wait.record, MayHandOff::kNo);
    co_return Status(Code::kLockTimeout, message, std::move(details));
  }
  co_return Keep(locker, *wait.record) ? wait.record : nullptr;
}

bool LockTable::Enqueue(LockWait& wait) {
  Record& record = *wait.record;
  Shard& shard = ShardOf(&record);
  const std::scoped_lock lock(shard.mutex);
  std::uintptr_t word = record.lock.load();
  if (!Record::IsHeld(word) || !record.lock.compare_exchange_strong(word, word | kQueued)) {
    return false;
  }
  shard.queues[&record].push_back(wait);
  shard.deadlines.Add(wait);
  ++HolderIn(word).blocking_;
  wait.locker.wait_ = &wait;
  // One that has come only to learn the holder's name must not be taken for part of a deadlock.
  if (wait.will_stay) wait.locker.awaited_.store(&record);
  events_.Add(Event::kWaiters);
  return true;
}

void LockTable::Unlink(Shard& shard, LockWait& wait) {
  Record& record = *wait.record;
  const std::chrono::nanoseconds waited = clock_.Now() - wait.since;
  stats_.CountWait(WaitKind::kKeyLock, waited);
  if (record.space() == KeySpace::kUser) shard.hot_keys.Count(record.key(), waited);
  events_.Add(Event::kWaiters, -1);
  events_.Add(Event::kWakeups);

  wait.locker.awaited_.store(nullptr);
  --HolderIn(record.lock.load()).blocking_;
  shard.deadlines.Remove(wait);
  const auto queue = shard.queues.find(&record);
  queue->second.erase(queue->second.iterator_to(wait));
  if (queue->second.empty()) {
    shard.queues.erase(queue);
    // Last, since the holder may now release and vanish, and the record after it.
    record.lock.fetch_and(~kQueued);
  }
}

void LockTable::Abandon(LockWait& wait, Code code, std::string_view how) {
  {
    Shard& shard = ShardOf(wait.record);
    const std::scoped_lock lock(shard.mutex);
    if (!wait.is_pending()) return;
    wait.outcome = NotGranted(code, how, *wait.record);
    Unlink(shard, wait);
  }
  wait.wakeup.Fire();
}

LockWait& LockTable::ChooseSuccessor(Queue& queue) {
  const int window = order_ == GrantOrder::kFifo ? 1 : kGrantWindow;
  auto best = queue.begin();
  int visited = 0;
  for (auto next = queue.begin(); next != queue.end() && visited < window; ++next) {
    ++visited;
    if (next->locker.blocking_.load() > best->locker.blocking_.load()) best = next;
    if (next->overtaken >= kOvertakesMax) break;
  }
  for (auto passed = queue.begin(); passed != best; ++passed) ++passed->overtaken;
  events_.Add(Event::kWaitersVisited, visited);
  return *best;
}

void LockTable::PassOn(Record& record, MayHandOff may_hand_off) {
  Shard& shard = ShardOf(&record);
  std::unique_lock lock(shard.mutex);
  const auto queue = shard.queues.find(&record);
  if (queue == shard.queues.end()) return record.lock.store(Record::kUnlocked);  // They gave up.

  LockWait& successor = ChooseSuccessor(queue->second);
  const auto length = std::ssize(queue->second);
  HolderIn(record.lock.load()).blocking_ -= length;
  successor.locker.blocking_ += length;
  record.lock.store(WordOf(successor.locker) | kQueued);
  Unlink(shard, successor);
  lock.unlock();

  events_.Add(Event::kHandoffs);
  const bool hands_off = successor.hand_off && may_hand_off == MayHandOff::kYes;
  hands_off ? successor.wakeup.HandOff() : successor.wakeup.Fire();
}

void LockTable::Unlock(const Locker& locker, Record& record, MayHandOff may_hand_off) {
  if (record.space() == KeySpace::kRanges) {
    for (const KeyRange& range : ranges_.Remove(locker, record.key())) work_.OfferAll(range);
  }
  std::uintptr_t alone = WordOf(locker);
  if (!record.lock.compare_exchange_strong(alone, Record::kUnlocked)) PassOn(record, may_hand_off);
  if (work_.active() && record.space() == KeySpace::kUser && record.newest().present()) {
    work_.Offer(record.key());
  }
}

void LockTable::Release(Locker& locker, std::size_t keep,
                        const std::function<bool(const Record&)>& chosen) {
  if (locker.held_.size() <= keep) return;
  locker.outside_.held = std::min(locker.outside_.held, keep);
  Locker::Records released;
  {
    const auto inspection = locker.LockHeld();
    Locker::Records& held = locker.held_;
    auto* first = held.begin() + keep;
    if (chosen) {
      first = std::partition(first, held.end(), [&](Record* record) { return !chosen(*record); });
    }
    if (first == held.begin()) {
      released = std::move(held);
      held.clear();  // NOLINT(bugprone-use-after-move): this makes it usable again.
    } else {
      released.assign(first, held.end());
      held.erase(first, held.end());
    }
  }
  {
    const EpochGuard guard;
    for (Record* const record : released) Unlock(locker, *record, MayHandOff::kYes);
  }
  RunHandoffs();
}

void LockTable::Tick() {
  const Instant now = clock_.Now();
  for (Shard& shard : shards_) {
    std::unique_lock lock(shard.mutex);
    std::vector<LockWait*> overdue;
    while (LockWait* const wait = shard.deadlines.FirstDue(now)) {
      overdue.push_back(wait);
      const auto waited = std::chrono::floor<std::chrono::milliseconds>(now - wait->since);
      wait->outcome = NotGranted(Code::kLockTimeout,
                                 fmt::format("gave up after {}ms of waiting for", waited.count()),
                                 *wait->record);
      Unlink(shard, *wait);
      events_.Add(Event::kTimeouts);
    }
    lock.unlock();
    for (LockWait* const wait : overdue) wait->wakeup.Fire();
  }
}

std::vector<LockReport> LockTable::ListContended(std::size_t waiters_max) const {
  std::vector<LockReport> reports;
  for (const Shard& shard : shards_) {
    const std::scoped_lock lock(shard.mutex);
    for (const auto& [record, queue] : shard.queues) {
      const Locker& holder = HolderIn(record->lock.load());
      LockReport report{record->space(), std::string(record->key()), holder.id_, holder.born_,
                        queue.size()};
      for (const LockWait& wait : queue) {
        if (report.waiters.size() == waiters_max) break;
        report.waiters.push_back({wait.locker.id_, wait.since});
      }
      reports.push_back(std::move(report));
    }
  }
  std::ranges::sort(reports, std::greater(), &LockReport::queue_length);
  return reports;
}

std::vector<HotKey> LockTable::ListHottest(std::size_t count) const {
  // A key that was removed and made again may be in two shards.
  std::unordered_map<std::string, HotKey> totals;
  for (const Shard& shard : shards_) {
    const std::scoped_lock lock(shard.mutex);
    for (const HotKey& part : shard.hot_keys.keys()) {
      HotKey& total = totals[part.key];
      total = {part.key, total.waits + part.waits, total.waited + part.waited};
    }
  }
  std::vector<HotKey> hottest;
  hottest.reserve(totals.size());
  for (auto& [key, total] : totals) hottest.push_back(std::move(total));
  std::ranges::sort(hottest, std::greater(), &HotKey::waits);
  hottest.resize(std::min(count, hottest.size()));
  return hottest;
}

}  // namespace baton
