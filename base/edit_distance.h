#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

namespace baton {

// How many letters of `word` must be added, dropped, changed or swapped to spell `keyword`. Nothing
// if that is too many for a typing mistake.
std::optional<std::size_t> EditDistance(std::string_view word, std::string_view keyword);

}  // namespace baton
