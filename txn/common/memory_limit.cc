#include "txn/common/memory_limit.h"

#include <algorithm>

#include "base/error.h"

namespace baton {
namespace {

constexpr int kTriesToMakeRoom = 64;  // The thread serves nobody else meanwhile.

}  // namespace

Status MemoryLimit::CheckRoom(std::uint64_t bytes, std::uint64_t beyond_limit) const {
  const std::uint64_t limit = limits_->memory_bytes;
  for (int tries = 0; bytes_in_use_() + bytes > limit + beyond_limit; ++tries) {
    if (tries < kTriesToMakeRoom && make_room_()) continue;
    return Error(Code::kOutOfMemory,
                 "the write does not fit under the memory limit of {}; reads and deletes go on",
                 FormatSize(limit));
  }
  return {};
}

Status MemoryLimit::CheckRoomToFinish(std::uint64_t bytes) const {
  return CheckRoom(bytes, limits_->memory_bytes / 32);
}

Status MemoryLimit::CheckRoomToCopy(std::uint64_t bytes) const {
  return bytes <= 64 * kKiB ? Status() : CheckRoomToFinish(2 * bytes);
}

std::uint64_t MemoryLimit::old_version_budget_bytes() const {
  const Limits& limits = *limits_;
  // Writes fail a little short of the limit, by their own size.
  const bool full = bytes_in_use_() > limits.memory_bytes - limits.memory_bytes / 16;
  return std::min(limits.old_version_bytes, limits.memory_bytes / (full ? 32 : 4));
}

}  // namespace baton
