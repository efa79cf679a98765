#pragma once

#include <atomic>

namespace baton::server {

// Adds one to a counter for as long as it lives, so that the server can wait for all calls to end.
class ScopedCount {
 public:
  explicit ScopedCount(std::atomic<int>& counter) : counter_(counter) { ++counter_; }
  ~ScopedCount() { --counter_; }
  ScopedCount(const ScopedCount&) = delete;
  ScopedCount& operator=(const ScopedCount&) = delete;

 private:
  std::atomic<int>& counter_;
};

}  // namespace baton::server
