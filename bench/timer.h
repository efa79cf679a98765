#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <stop_token>
#include <thread>

#include "base/clock.h"
#include "base/executor.h"
#include "base/task.h"
#include "bench/answer.h"

namespace baton::bench {

// Lets a coroutine sleep without holding up its thread.
//
// Threads:  any method, from any thread.
// Lifetime: nobody is asleep when it is destroyed.
class Timer {
 public:
  // Ends on `executor`, or without one, on whichever thread is at hand.
  Task<> SleepUntil(Instant when, Executor* executor) {
    Answer<bool> alarm;
    Schedule(when, alarm);
    co_await alarm;
    if (executor != nullptr) co_await executor->Enter();
  }

 private:
  void Schedule(Instant when, Answer<bool>& alarm) {
    const std::scoped_lock lock(mutex_);
    alarms_.emplace(when, &alarm);
    changed_.notify_one();
  }

  void Run(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (changed_.wait(lock, stop, [this] { return !alarms_.empty(); })) {
      const Instant due = alarms_.begin()->first;
      if (changed_.wait_until(lock, due, [&] { return alarms_.begin()->first < due; })) continue;
      Answer<bool>* const alarm = alarms_.extract(alarms_.begin()).mapped();
      lock.unlock();
      alarm->Set(true);
      lock.lock();
    }
  }

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::multimap<Instant, Answer<bool>*> alarms_;
  std::jthread thread_{[this](const std::stop_token& stop) { Run(stop); }};
};

}  // namespace baton::bench
