#pragma once

#include <chrono>
#include <functional>
#include <memory>

#include "base/executor.h"

namespace baton {

// A named thread that runs timers and posted coroutines, one at a time.
//
// Threads:  any method, from any thread.
// Lifetime: the destructor waits for the running job, runs what has been posted, and drops the
//           timers. Nothing may be posted later.
class BackgroundThread final : public Executor {
 public:
  explicit BackgroundThread(const char* name);
  ~BackgroundThread() override;

  // Calls `job` again and again, resting for `pause` before each call.
  void Every(std::chrono::milliseconds pause, std::function<void()> job);

 private:
  struct Loop;  // Keeps Asio out of this header.

  void Wake() override;

  std::unique_ptr<Loop> loop_;
};

// Shown by top and debuggers. At most 15 characters.
void NameThisThread(const char* name);

}  // namespace baton
