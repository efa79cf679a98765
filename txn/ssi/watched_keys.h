#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <map>
#include <shared_mutex>
#include <string>
#include <string_view>

#include "baton/key_range.h"

namespace baton {

// The keys that open watches cover. A watch counts as a reader of them, so the validator looks here
// before it lets a writer be ordered ahead of its own commit. No other commit pays for a look-up.
//
// Threads: any method, from any thread. An Add is sequentially consistent with what its caller
//          loads next, and a Contains with what its caller stored before.
class WatchedKeys {
 public:
  void Add(const KeyRange& range) { Count(range, 1); }
  void Remove(const KeyRange& range) { Count(range, -1); }  // One that was added.

  bool Contains(std::string_view key) const;

 private:
  // How many watches cover the keys from each bound up to the next. Neighbours differ.
  using Cover = std::map<std::string, std::ptrdiff_t, std::less<>>;

  void Count(const KeyRange& range, std::ptrdiff_t change);
  Cover::iterator SplitAt(const std::string& bound);
  void JoinAt(Cover::iterator bound);

  std::atomic<std::ptrdiff_t> watches_ = 0;
  mutable std::shared_mutex mutex_;  // A leaf.
  Cover cover_ = {{"", 0}};
};

}  // namespace baton
