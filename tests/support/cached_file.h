#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/file_system.h"

namespace baton {

// Decides, for each thing that had not been synced when the power went, whether it survives.
using Luck = std::function<bool()>;

// One file of a FakeDisk, twice: as the page cache shows it, and as the medium holds it. Pages are
// immutable and shared, so a copy costs a pointer for each.
//
// A page reaches the medium whole or not at all, and writing one never harms another.
//
// Threads: one at a time.
class CachedFile {
 public:
  // What a power cut keeps of the unsynced pages.
  enum class Writeback : std::uint8_t {
    // Any subset, and the size may run ahead of the data, leaving zeros. POSIX promises no more.
    kAnyOrder,
    // The first few, and the size follows the data. So ext4 treats appends by default.
    kInOrder,
  };

  explicit CachedFile(Writeback writeback) : writeback_(writeback) {}

  std::uint64_t size() const { return cache_.size; }
  std::string Read(std::uint64_t offset, std::size_t bytes) const;
  void Write(std::uint64_t offset, std::string_view bytes);
  void Truncate();  // To nothing.

  void Sync();
  // As on Linux, the dirty pages count as clean from now on. They can still be read, and no later
  // sync writes them.
  void FailSync() { dirty_.clear(); }
  // Forgets the clean pages, so that reads show what the medium holds.
  void Evict();
  void CutPower(const Luck& survives);

 private:
  using Page = std::array<char, kBlockBytes>;

  struct Image {
    std::vector<std::shared_ptr<const Page>> pages;  // Null for zeros.
    std::uint64_t size = 0;

    void GrowTo(std::uint64_t bytes);
  };

  void WriteBack(std::size_t page);

  Writeback writeback_;
  Image cache_;
  Image medium_;
  std::set<std::size_t> dirty_;
  bool truncated_ = false;  // Since the last sync.
};

}  // namespace baton
