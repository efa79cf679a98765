#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "base/cache_line.h"

namespace baton {
namespace internal {

std::size_t LeaseThreadIndex();

}  // namespace internal

// A small number that no other running thread has. An ended thread's number is used again.
inline std::size_t ThreadIndex() {
  constinit thread_local std::size_t index = SIZE_MAX;
  if (index == SIZE_MAX) [[unlikely]] {
    index = internal::LeaseThreadIndex();
  }
  return index;
}

// Greater than every index handed out so far. Sequentially consistent with the handing out.
std::size_t ThreadIndexLimit();

// A T for each thread, so that threads write no shared cache line.
//
// Threads: with more threads than shards some share one, and anyone may visit all(). So T must be
//          thread-safe by itself, usually through a mutex that is almost never contended.
template <typename T>
class PerThread {
 public:
  static constexpr std::size_t kShards = 64;

  T& local() const { return of(ThreadIndex()); }
  T& of(std::size_t thread_index) const { return (*shards_)[thread_index % kShards]; }

  // Every shard that may have been used.
  std::span<Padded<T>> all() const {
    return {shards_->data(), std::min(kShards, ThreadIndexLimit())};
  }

 private:
  using Shards = std::array<Padded<T>, kShards>;

  std::unique_ptr<Shards> shards_ = std::make_unique<Shards>();
};

}  // namespace baton
