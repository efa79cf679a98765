#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "base/background_thread.h"
#include "base/cache_line.h"
#include "txn/common/caller.h"
#include "txn/ssi/read_set.h"

namespace baton {

// A thread for the commits that would keep a request thread from its other work for long.
//
// Threads: any method, from any thread.
class LargeCommits {
 public:
  // Decides where one commit runs, and lives as long as that does.
  class Placement {
   public:
    // `caller` outlives it. `reads` is null if there are none to validate.
    Placement(LargeCommits& large_commits, const Caller& caller, std::size_t keys,
              std::uint64_t bytes, const ReadSet* reads);
    ~Placement();
    Placement(const Placement&) = delete;
    Placement& operator=(const Placement&) = delete;

    // For one that turns out to work on this many keys. co_await executor().Enter() again.
    void Grow(std::size_t keys);

    // The caller, but with the executor on which the commit runs. co_await its Enter() first.
    const Caller& caller() const { return moved_ ? *moved_ : caller_; }
    Executor& executor() const { return *caller().executor; }
    // Whether it may instead go on in whichever thread grants it a lock.
    bool runs_anywhere() const { return !moved_; }

   private:
    void Move();

    LargeCommits& large_commits_;
    const Caller& caller_;
    bool large_;
    std::optional<Caller> moved_;
  };

  Executor& thread() { return thread_; }

 private:
  Padded<std::atomic<int>> under_way_{0};
  BackgroundThread thread_{"baton-large"};
};

}  // namespace baton
