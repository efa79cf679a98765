#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "base/counters.h"
#include "baton/status.h"

namespace baton {

// Makes every CONFLICT error, and counts them.
//
// Threads: any method, from any thread.
class Conflicts {
 public:
  // The first of `keys` is the one that changed. A conflict is `conservative` if it rests on an
  // approximation: a hashed stamp, a ring's floor or a coarsened read set.
  Status Report(std::string message, std::vector<std::string> keys, bool conservative = false) {
    counts_.Add(Count::kAll);
    if (conservative) counts_.Add(Count::kConservative);
    return {Code::kConflict, std::move(message), {.keys = std::move(keys)}};
  }

  std::uint64_t count() const { return counts_[Count::kAll]; }
  std::uint64_t conservative_count() const { return counts_[Count::kConservative]; }

 private:
  enum class Count : std::uint8_t { kAll, kConservative, kCount };

  Counters<Count> counts_;
};

}  // namespace baton
