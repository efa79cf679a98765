#pragma once

#include <cstddef>

#include "base/executor.h"

namespace baton {

// co_await now and then in a long walk, so that the thread's other requests get their turn.
//
// Threads: one at a time.
class Pacer {
 public:
  explicit Pacer(Executor& executor) : executor_(executor) {}

  Executor::Hop After(std::size_t records) {
    since_yield_ += records + 1;
    if (since_yield_ < kRecordsPerTurn) return {executor_, Executor::Hop::kNow};
    since_yield_ = 0;
    return executor_.GiveWay();
  }

 private:
  static constexpr std::size_t kRecordsPerTurn = 4096;

  Executor& executor_;
  std::size_t since_yield_ = 0;
};

}  // namespace baton
