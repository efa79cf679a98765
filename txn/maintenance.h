#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <list>
#include <mutex>
#include <stop_token>
#include <string>

#include "base/background_thread.h"
#include "txn/lifetime/clock_steps.h"
#include "txn/lifetime/expirer.h"
#include "txn/lifetime/lessor.h"
#include "txn/lock/retry_gate.h"
#include "txn/options.h"
#include "txn/recovery/checkpointer.h"
#include "wal/archiver.h"

namespace baton {

// Schedules the work that no request waits for. Each job has a thread of its own, since any may
// take a while, and can also be called directly.
//
// Threads: any method, from any thread, but Start and Stop from one. Jobs that give a Status block.
class Maintenance {
 public:
  struct Env {
    LockTable& locks;
    WorkQueues& work;
    RetryGate& retry_gate;
    GarbageCollector& collector;
    const Expirer& expirer;
    Lessor& lessor;
    wal::Log& log;
    const DurableHorizon& durable;
    // Either may be null, and then its jobs must not be called.
    Checkpointer* checkpointer;
    wal::Archiver* archiver;
  };

  Maintenance(const Env& env, const DatabaseOptions& options)
      : env_(env), options_(options), clock_steps_(*options.clock, options.on_warning) {}

  // Expires what is overdue, and then starts the threads, unless the options say otherwise.
  void Start();
  // For when clients are no longer served. Leases stop running out, since nobody can renew them,
  // and compactions give up.
  void WindDown();
  // Ends the threads, and completes the archive.
  void Stop();

  // Ends the waits for locks, for work and to retry whose time is up, and looks at the wall clock.
  void Tick();
  // Also offers the keys whose delay has ended to the workers that wait for one.
  void Sweep() const;
  Status Expire() const;
  Status Checkpoint() const { return env_.checkpointer->Checkpoint(); }
  Status Verify() const { return env_.checkpointer->Verify(); }
  // Looks whether the data directory is still there, and warns when the log starts to refuse
  // writes.
  void Guard();
  // Copies all commits so far to the archive.
  Status Archive() const;

  // Raises the history's floor to `floor`, and ends, on `executor`, once no file in the data
  // directory holds what had been overwritten or deleted by then.
  Task<Status> Compact(Position floor, Executor& executor);
  // The same on the calling thread.
  Status EraseBefore(Position floor) const;

  std::uint64_t failures() const { return failures_.load(); }
  std::uint64_t clock_steps() const { return clock_steps_.count(); }

 private:
  // Runs `job` again and again on a new thread, and rests for longer after a failure.
  void Repeat(const char* name, std::chrono::milliseconds pause, std::function<Status()> job);
  void Report(const Status& status);

  const Env env_;
  const DatabaseOptions& options_;
  std::atomic<std::uint64_t> failures_ = 0;

  std::stop_source winding_down_;

  std::mutex tick_mutex_;
  ClockSteps clock_steps_;

  std::mutex guard_mutex_;
  std::string warned_of_;

  // Last, so that they stop first.
  BackgroundThread compaction_thread_{"baton-compact"};
  std::list<BackgroundThread> threads_;
};

}  // namespace baton
