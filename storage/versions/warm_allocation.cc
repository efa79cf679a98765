#include "storage/versions/warm_allocation.h"

#include <array>
#include <new>
#include <utility>

#include "base/prefetch.h"

namespace baton {
namespace {

// The allocator rounds up at least as far, so this rounding costs no memory.
constexpr std::size_t kBlockStepBytes = 16;
constexpr std::size_t kWarmBytesMax = 256;

#ifdef __SANITIZE_ADDRESS__
constexpr bool kNeedsExactSizes = true;  // Or a small overrun would go unnoticed.
#else
constexpr bool kNeedsExactSizes = false;
#endif

// A commit of many keys allocates about this many times during one cache miss.
constexpr std::size_t kBlocksAhead = 8;

// Of one size.
struct NextBlocks {
  ~NextBlocks() {
    for (void* const block : ring) ::operator delete(block);
  }

  std::array<void*, kBlocksAhead> ring{};
  std::size_t taken = 0;
};

thread_local std::array<NextBlocks, kWarmBytesMax / kBlockStepBytes> next_blocks;

}  // namespace

void* AllocateWarm(std::size_t bytes) {
  if (kNeedsExactSizes || bytes == 0 || bytes > kWarmBytesMax) return ::operator new(bytes);
  const std::size_t steps = (bytes + kBlockStepBytes - 1) / kBlockStepBytes;
  const std::size_t block_bytes = steps * kBlockStepBytes;
  void* const next = ::operator new(block_bytes);
  PrefetchBytes<Fetch::kToWrite>(next, block_bytes);
  auto& [ring, taken] = next_blocks[steps - 1];
  void* const warm = std::exchange(ring[taken++ % kBlocksAhead], next);
  return warm != nullptr ? warm : ::operator new(block_bytes);
}

}  // namespace baton
