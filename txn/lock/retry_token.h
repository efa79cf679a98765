#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "base/units.h"
#include "baton/key_range.h"
#include "baton/status.h"

namespace baton {

// What a transaction that lost passes on to its next try, by way of the client. The server keeps
// nothing. A forged token can lock what its sender may write, and claim any age, which only decides
// who loses a deadlock.
struct RetryToken {
  Instant born;
  std::vector<std::string> keys;  // Most important first.
  std::vector<KeyRange> ranges;   // Sorted and disjoint.
  std::uint8_t losses = 1;        // Of all tries so far.

  // As many as always fit.
  static constexpr std::size_t kRangesMax = 256;
  static constexpr std::size_t kRangeBytesMax = 32 * kKiB;

  // Leaves out repeated keys, and the last ones if there are many.
  std::string Encode() const;
  static Result<RetryToken> Decode(std::string_view bytes);
};

}  // namespace baton
