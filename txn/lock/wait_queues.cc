#include "txn/lock/wait_queues.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "base/error.h"
#include "txn/lock/lock_names.h"
#include "txn/lock/lock_word.h"

namespace baton {

Status WaitQueues::NotGranted(Code code, std::string_view how, const Record& record) {
  FailureDetails details;
  if (record.space() == KeySpace::kUser) details.keys.emplace_back(record.key());
  return {code,
          fmt::format("{} {}, held by {}", how, NameOf(record),
                      NameOf(lock_word::HolderIn(record.lock.load()))),
          std::move(details)};
}

WaitQueues::Shard& WaitQueues::ShardOf(const Record* record) {
  return shards_[reinterpret_cast<std::uintptr_t>(record) % shards_.size()];
}

bool WaitQueues::Enqueue(LockWait& wait) {
  Record& record = *wait.record;
  Shard& shard = ShardOf(&record);
  const std::scoped_lock lock(shard.mutex);
  std::uintptr_t word = record.lock.load();
  if (!Record::IsHeld(word) ||
      !record.lock.compare_exchange_strong(word, word | lock_word::kQueued)) {
    return false;
  }
  shard.queues[&record].push_back(wait);
  shard.deadlines.Add(wait);
  ++lock_word::HolderIn(word).blocking_;
  wait.locker.wait_ = &wait;
  // One that has come only to learn the holder's name must not be taken for part of a deadlock.
  if (wait.will_stay) wait.locker.awaited_.store(&record);
  events_.Add(LockEvent::kWaiters);
  return true;
}

void WaitQueues::Unlink(Shard& shard, LockWait& wait) {
  Record& record = *wait.record;
  const std::chrono::nanoseconds waited = clock_.Now() - wait.since;
  stats_.CountWait(WaitKind::kKeyLock, waited);
  if (record.space() == KeySpace::kUser) shard.hot_keys.Count(record.key(), waited);
  events_.Add(LockEvent::kWaiters, -1);
  events_.Add(LockEvent::kWakeups);

  wait.locker.awaited_.store(nullptr);
  --lock_word::HolderIn(record.lock.load()).blocking_;
  shard.deadlines.Remove(wait);
  const auto queue = shard.queues.find(&record);
  queue->second.erase(queue->second.iterator_to(wait));
  if (queue->second.empty()) {
    shard.queues.erase(queue);
    // Last, since the holder may now release and vanish, and the record after it.
    record.lock.fetch_and(~lock_word::kQueued);
  }
}

void WaitQueues::Abandon(LockWait& wait, Code code, std::string_view how) {
  {
    Shard& shard = ShardOf(wait.record);
    const std::scoped_lock lock(shard.mutex);
    if (!wait.is_pending()) return;
    wait.outcome = NotGranted(code, how, *wait.record);
    Unlink(shard, wait);
  }
  wait.wakeup.Fire();
}

LockWait& WaitQueues::ChooseSuccessor(Queue& queue) {
  const int window = order_ == GrantOrder::kFifo ? 1 : kGrantWindow;
  auto best = queue.begin();
  int visited = 0;
  for (auto next = queue.begin(); next != queue.end() && visited < window; ++next) {
    ++visited;
    if (next->locker.blocking_.load() > best->locker.blocking_.load()) best = next;
    if (next->overtaken >= kOvertakesMax) break;
  }
  for (auto passed = queue.begin(); passed != best; ++passed) ++passed->overtaken;
  events_.Add(LockEvent::kWaitersVisited, visited);
  return *best;
}

void WaitQueues::HandOff(Record& record, ResumeInline resume_inline) {
  Shard& shard = ShardOf(&record);
  std::unique_lock lock(shard.mutex);
  const auto queue = shard.queues.find(&record);
  if (queue == shard.queues.end()) return record.lock.store(Record::kUnlocked);  // They gave up.

  LockWait& successor = ChooseSuccessor(queue->second);
  const auto length = std::ssize(queue->second);
  lock_word::HolderIn(record.lock.load()).blocking_ -= length;
  successor.locker.blocking_ += length;
  record.lock.store(lock_word::HeldBy(successor.locker) | lock_word::kQueued);
  Unlink(shard, successor);
  lock.unlock();

  events_.Add(LockEvent::kHandoffs);
  const bool is_inline = successor.may_resume_inline && resume_inline == ResumeInline::kYes;
  is_inline ? successor.wakeup.FireInline() : successor.wakeup.Fire();
}

void WaitQueues::Tick() {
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
      events_.Add(LockEvent::kTimeouts);
    }
    lock.unlock();
    for (LockWait* const wait : overdue) wait->wakeup.Fire();
  }
}

std::vector<LockReport> WaitQueues::ListContended(std::size_t waiters_max) const {
  std::vector<LockReport> reports;
  for (const Shard& shard : shards_) {
    const std::scoped_lock lock(shard.mutex);
    for (const auto& [record, queue] : shard.queues) {
      const Locker& holder = lock_word::HolderIn(record->lock.load());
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

std::vector<HotKey> WaitQueues::ListHottest(std::size_t count) const {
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
