#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "base/per_thread.h"

namespace baton {

using TransactionId = std::uint64_t;

// Numbers transactions from 1. A thread takes a block of numbers at a time, so it seldom writes the
// counter that all share. Its blocks grow with use, so people who try a new server see them count
// up.
//
// Threads: any.
class TransactionIds {
 public:
  TransactionId Next() {
    const std::size_t thread = ThreadIndex();
    if (thread >= PerThread<Block>::kShards) return ++last_;  // It has no block to itself.
    Block& block = blocks_.of(thread);
    if (block.next == block.end) {
      const std::uint64_t size = std::clamp<std::uint64_t>(block.used / 64, 1, kBlockMax);
      block.next = last_.fetch_add(size) + 1;
      block.end = block.next + size;
    }
    ++block.used;
    return block.next++;
  }

 private:
  static constexpr std::uint64_t kBlockMax = 1024;

  struct Block {
    TransactionId next = 0;
    TransactionId end = 0;
    std::uint64_t used = 0;  // By its thread, in all.
  };

  Padded<std::atomic<TransactionId>> last_{0};
  PerThread<Block> blocks_;
};

}  // namespace baton
