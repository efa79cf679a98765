#pragma once

// Where a request gives up its thread: for the log, and for other requests.

#include <cstddef>

#include "base/status.h"
#include "base/task.h"
#include "txn/engine.h"

namespace baton {

// Both fail with UNAVAILABLE if the log fails first.
Task<Status> AwaitDurable(Engine& engine, Position position, Executor& home);
Task<Status> AwaitSynced(Engine& engine, Position position, Executor& home);

// co_await now and then in a long walk, so that the thread's other requests get their turn.
class Pacer {
 public:
  explicit Pacer(Executor& home) : home_(home) {}

  Executor::Hop After(std::size_t records) {
    since_yield_ += records + 1;
    if (since_yield_ < kRecordsPerTurn) return {home_, Executor::Hop::kNow};
    since_yield_ = 0;
    return home_.GiveWay();
  }

 private:
  static constexpr std::size_t kRecordsPerTurn = 4096;

  Executor& home_;
  std::size_t since_yield_ = 0;
};

}  // namespace baton
