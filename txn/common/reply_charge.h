#pragma once

#include <cstdint>
#include <utility>

#include "baton/one_shot.h"
#include "baton/status.h"
#include "txn/common/reply_memory.h"

namespace baton {

// Counts a one-shot's answer against its caller's ReplyMemory, while that waits for the sync.
//
// Threads: one at a time.
class ReplyCharge {
 public:
  explicit ReplyCharge(ReplyMemory* memory) : memory_(memory) {}  // Null counts nothing.
  ~ReplyCharge() { Release(); }
  ReplyCharge(const ReplyCharge&) = delete;
  ReplyCharge& operator=(const ReplyCharge&) = delete;

  // Fails with OVERLOADED if there is no room. It replaces any earlier answer.
  Status Take(const Result<OneShotResult>& answer);

  // Whether Take has failed since the last call.
  bool TakeRefusal() { return std::exchange(refused_, false); }

 private:
  void Release();

  ReplyMemory* memory_;
  std::uint64_t bytes_ = 0;
  bool refused_ = false;
};

}  // namespace baton
