#pragma once

// Memory for what lives no longer than a transaction: coroutine frames, and the nodes of its read
// and write sets. Each thread keeps the small blocks that it frees, and hands them out again, so in
// the steady state a transaction leaves the allocator alone.

#include <array>
#include <cstddef>
#include <map>
#include <new>
#include <string>
#include <utility>

#include "base/key_order.h"

namespace baton {

// Threads: any. A block may be freed by another thread than took it.
class Recycler {
 public:
  static void* Allocate(std::size_t bytes) {
    if (ShelfOf(bytes) >= shelves.size()) return ::operator new(bytes);
    Shelf& shelf = shelves[ShelfOf(bytes)];
    if (shelf.top == nullptr) return ::operator new(BlockBytes(ShelfOf(bytes)));
    ++shelf.room;
    return std::exchange(shelf.top, shelf.top->below);
  }

  // `bytes` is what Allocate was given.
  static void Free(void* memory, std::size_t bytes) {
    if (ShelfOf(bytes) >= shelves.size()) return ::operator delete(memory);
    Shelf& shelf = shelves[ShelfOf(bytes)];
    if (shelf.room == 0) return FreeToHeap(memory);
    --shelf.room;
    shelf.top = ::new (memory) Block{shelf.top};
  }

 private:
  static constexpr std::size_t kStepBytes = 32;
  static constexpr std::size_t kBlockBytesMax = 2048;
  static constexpr std::size_t kShelfBytes = 32768;

  struct Block {
    Block* below;
  };

  // The spare blocks of one size.
  struct Shelf {
    Block* top;
    std::size_t room;  // For this many more.
  };

  // Gives a thread's shelves their room, and empties them when the thread ends.
  struct Keeper {
    Keeper();
    ~Keeper();
  };

  // Past the last for 0, as for too many.
  static std::size_t ShelfOf(std::size_t bytes) { return (bytes - 1) / kStepBytes; }
  static std::size_t BlockBytes(std::size_t shelf) { return (shelf + 1) * kStepBytes; }
  static void FreeToHeap(void* memory);

  // Plain data, so that using it takes no check of whether it has been constructed.
  static inline constinit thread_local std::array<Shelf, kBlockBytesMax / kStepBytes> shelves{};
};

// Inherit this to be allocated by the Recycler. A promise type passes that on to its coroutines.
struct Recycled {
  // NOLINTNEXTLINE(misc-new-delete-overloads): the sized form below is its match.
  static void* operator new(std::size_t bytes) { return Recycler::Allocate(bytes); }
  static void operator delete(void* memory, std::size_t bytes) { Recycler::Free(memory, bytes); }
};

template <typename T>
struct RecyclingAllocator {
  using value_type = T;

  RecyclingAllocator() = default;
  template <typename U>
  RecyclingAllocator(const RecyclingAllocator<U>& /*other*/) {}

  // NOLINTBEGIN(readability-identifier-naming,bugprone-sizeof-expression): the standard's names.
  T* allocate(std::size_t count) {
    static_assert(alignof(T) <= __STDCPP_DEFAULT_NEW_ALIGNMENT__);
    return static_cast<T*>(Recycler::Allocate(count * sizeof(T)));
  }
  void deallocate(T* memory, std::size_t count) { Recycler::Free(memory, count * sizeof(T)); }
  // NOLINTEND(readability-identifier-naming,bugprone-sizeof-expression)

  bool operator==(const RecyclingAllocator&) const = default;
};

using RecycledString = std::basic_string<char, std::char_traits<char>, RecyclingAllocator<char>>;

// From some kind of string, in byte order. Any other kind will do for a look-up.
template <typename Key, typename Value>
using RecycledMap = std::map<Key, Value, ByBytes, RecyclingAllocator<std::pair<const Key, Value>>>;

}  // namespace baton
