#pragma once

#include <cstdint>
#include <string_view>

namespace baton {

// A number for operators. A name that ends in _bytes, _ms or _us gives the unit.
struct Figure {
  enum Kind : std::uint8_t {
    kCount,  // Since the start.
    kLevel,
  };

  Kind kind;
  std::string_view name;
  std::uint64_t value;
  std::string_view meaning;
};

}  // namespace baton
