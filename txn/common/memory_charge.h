#pragma once

#include <cstdint>
#include <functional>
#include <utility>

#include "base/error.h"
#include "txn/common/caller.h"

namespace baton {

// Counts what one transaction holds against its caller's MemoryBudget, if that has one.
//
// Threads:  the caller's executor.
// Lifetime: outlived by the caller and its budget.
class MemoryCharge {
 public:
  MemoryCharge(const Caller& caller, std::function<std::uint64_t()> bytes_held)
      : caller_(caller), bytes_held_(std::move(bytes_held)) {}
  ~MemoryCharge() {
    if (caller_.budget != nullptr) caller_.budget->Shrink(charged_bytes_);
  }
  MemoryCharge(const MemoryCharge&) = delete;
  MemoryCharge& operator=(const MemoryCharge&) = delete;

  // Measures again. Fails if the budget refuses the growth.
  Status Update() {
    if (caller_.budget == nullptr) return {};
    const std::uint64_t bytes = bytes_held_();
    if (bytes > charged_bytes_) {
      BATON_TRY(caller_.budget->Grow(bytes - charged_bytes_));
    } else {
      caller_.budget->Shrink(charged_bytes_ - bytes);
    }
    charged_bytes_ = bytes;
    return {};
  }

 private:
  const Caller& caller_;
  const std::function<std::uint64_t()> bytes_held_;
  std::uint64_t charged_bytes_ = 0;
};

}  // namespace baton
