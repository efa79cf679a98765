#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "base/status.h"

namespace baton {

// What a transaction that lost passes on to its next try, by way of the client. The server keeps
// nothing. A forged token can lock what `begin lock` can, and claim any age, which only decides who
// loses a deadlock.
struct RetryToken {
  Instant born;
  std::vector<std::string> keys;  // Most important first.

  // Leaves out repeated keys, and the last ones if there are many.
  std::string Encode() const;
  static Result<RetryToken> Decode(std::string_view bytes);
};

}  // namespace baton
