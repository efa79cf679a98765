#pragma once

#include <cstdint>

namespace baton {

// Who gets a lock when its holder ends.
enum class GrantOrder : std::uint8_t {
  kFifo,
  // Of the first few waiters, the one that itself keeps the most others waiting.
  kContention,
};

}  // namespace baton
