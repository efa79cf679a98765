#pragma once

#include <chrono>

#include "baton/types.h"

namespace baton::shell {

// This machine's time, which the times in a file are judged by.
inline UnixMillis WallClockNow() {
  return std::chrono::system_clock::now().time_since_epoch() / std::chrono::milliseconds(1);
}

}  // namespace baton::shell
