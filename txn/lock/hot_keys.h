#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace baton {

struct HotKey {
  std::string key;
  std::uint64_t waits = 0;
  std::chrono::nanoseconds waited{0};
};

// The keys waited for most often, in constant space (the Space-Saving algorithm). A newcomer takes
// the place and the count of the coldest, so a count may be too high, but a hot key is never
// missed.
//
// Threads: one at a time.
class HotKeys {
 public:
  void Count(std::string_view key, std::chrono::nanoseconds waited) {
    auto entry = std::ranges::find(keys_, key, &HotKey::key);
    if (entry == keys_.end()) {
      entry = keys_.size() < kKept ? keys_.emplace(keys_.end())
                                   : std::ranges::min_element(keys_, {}, &HotKey::waits);
      entry->key = key;
      entry->waited = {};
    }
    ++entry->waits;
    entry->waited += waited;
  }

  const std::vector<HotKey>& keys() const { return keys_; }

 private:
  static constexpr std::size_t kKept = 8;

  std::vector<HotKey> keys_;
};

}  // namespace baton
