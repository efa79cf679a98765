#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "baton/status.h"

namespace baton {

// Runs jobs in any order on a few threads, of which the caller is one: it does a job itself when
// the others have enough waiting. That also bounds the memory that waiting jobs hold.
//
// Threads: one caller.
class WorkGroup {
 public:
  using Job = std::function<Status()>;

  explicit WorkGroup(int threads);
  ~WorkGroup();

  void Add(Job job);

  // Waits for every job so far, and gives the first failure. Jobs after a failure are skipped.
  Status Finish();

 private:
  void RunNext(std::unique_lock<std::mutex>& lock);

  std::mutex mutex_;  // A leaf.
  std::condition_variable changed_;
  std::deque<Job> waiting_;
  int running_ = 0;
  Status failure_;
  bool stopping_ = false;
  std::vector<std::jthread> threads_;
};

}  // namespace baton
