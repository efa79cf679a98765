#pragma once

// Waiting for a server that is away.

#include <algorithm>
#include <chrono>

#include "baton/status.h"

namespace baton::client {

// Whether the same request may succeed later, with nothing changed on our side.
inline bool MayPass(Code code) {
  return code == Code::kUnavailable || code == Code::kOverloaded || code == Code::kOutOfMemory;
}

// The pauses between tries, each twice the last.
class Backoff {
 public:
  bool started() const { return pause_.count() != 0; }
  std::chrono::milliseconds Next() { return pause_ = std::clamp(2 * pause_, kLeast, kMost); }

 private:
  static constexpr std::chrono::milliseconds kLeast{10};
  static constexpr std::chrono::milliseconds kMost{500};

  std::chrono::milliseconds pause_{0};
};

}  // namespace baton::client
