#pragma once

#include <atomic>
#include <deque>
#include <mutex>
#include <utility>

namespace baton {

// Settings that an operator replaces now and then, and that every request reads.
//
// Threads:  any method, from any thread. Reading is one load.
// Lifetime: every value lasts as long as this, so a reader may keep its reference. That costs one T
//           for each reload.
template <typename T>
class Reloadable {
 public:
  explicit Reloadable(T first) { Set(std::move(first)); }

  const T& operator*() const { return *current_.load(std::memory_order_acquire); }
  const T* operator->() const { return &**this; }

  void Set(T value) {
    const std::scoped_lock lock(mutex_);
    current_.store(&values_.emplace_back(std::move(value)), std::memory_order_release);
  }

 private:
  std::atomic<const T*> current_ = nullptr;
  std::mutex mutex_;
  std::deque<T> values_;
};

}  // namespace baton
