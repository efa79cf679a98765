#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "storage/versions/row.h"

namespace baton {

// Copies of some rows, to be read in the order of their keys, and for each key newest first.
//
// The versions of a key are chained as they arrive, so only distinct keys are ever sorted, and a
// hot key costs a hash lookup for each write. A version that nobody will ask for gives its memory
// to the one that replaces it, so a run of overwrites stays as small as its keys.
//
// Threads: one at a time.
class SortedRun {
 public:
  struct Entry {
    Row row() const;
    // The space's byte and then the key, which is what entries are ordered by.
    std::string_view spaced_key() const {
      return {reinterpret_cast<const char*>(this + 1), spaced_key_bytes};
    }

    // As PutChange encodes it.
    std::string_view change() const { return {spaced_key().end(), change_bytes}; }

    const Entry* older;  // Of the same key, or null.
    Position commit;
    std::uint32_t spaced_key_bytes;
    std::uint32_t change_bytes;
  };

  // A version is dropped if the commit that replaces it is not after `horizon`.
  explicit SortedRun(Position horizon = kNever);
  SortedRun(SortedRun&& other) noexcept;
  SortedRun& operator=(SortedRun&& other) noexcept;
  ~SortedRun();

  // The versions of each key come oldest first.
  void Add(const Row& row);

  // Gives the newest entry of each key. No other call may follow, and they last as long as the run.
  std::vector<const Entry*> Sort();

  bool empty() const { return bytes_ == 0; }
  std::uint64_t footprint_bytes() const { return bytes_; }  // With what sorting will take.

 private:
  struct Contents;  // Keeps Abseil out of this header.

  Position horizon_;
  std::unique_ptr<Contents> contents_;
  std::uint64_t bytes_ = 0;
};

}  // namespace baton
