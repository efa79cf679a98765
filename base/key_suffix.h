#pragma once

// The numbers that the server appends to keys. Each is also an integer field of a tuple key.

#include <fmt/core.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "baton/types.h"

namespace baton {

inline constexpr std::size_t kSuffixDigits = 20;

inline std::string KeySuffix(std::uint64_t number) {
  return fmt::format("{:0{}}", number, kSuffixDigits);
}

// The key of a put with `append_version`, after `earlier` others of its prefix in the same commit.
inline std::string VersionedKey(std::string_view prefix, Position version,
                                std::uint64_t earlier = 0) {
  std::string key = std::string(prefix) + KeySuffix(version);
  if (earlier != 0) key.append("/").append(KeySuffix(earlier));
  return key;
}

}  // namespace baton
