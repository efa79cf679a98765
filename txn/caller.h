#pragma once

#include <stop_token>

#include "base/clock.h"
#include "base/executor.h"

namespace baton {

// On whose behalf a request runs. It starts and ends on `home`, wherever it goes in between.
struct Caller {
  Executor* home;
  // Either ends a wait for a lock or for work. Neither stops a commit that has all its locks.
  std::stop_token stop;
  Instant deadline = Instant::max();
};

}  // namespace baton
