#pragma once

#include <cstdint>
#include <string_view>

namespace baton {

// XXH3-64. Its values are stored on disk, so the function can never change.
std::uint64_t Checksum(std::string_view bytes, std::uint64_t seed = 0);

}  // namespace baton
