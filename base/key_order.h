#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace baton {

// As std::string_view::compare. A transaction compares keys hundreds of times, and for the usual
// key, calling memcmp takes longer than the comparison itself.
inline int CompareKeys(std::string_view a, std::string_view b) {
  constexpr std::size_t kWordBytes = sizeof(std::uint64_t);
  const auto word_at = [](std::string_view key, std::size_t at) {
    std::uint64_t word = 0;
    std::memcpy(&word, key.data() + at, kWordBytes);
    return __builtin_bswap64(word);
  };
  const std::size_t common = std::min(a.size(), b.size());
  if (common < kWordBytes || common > 4 * kWordBytes) return a.compare(b);

  // The last word may overlap the one before it.
  const std::size_t last = common - kWordBytes;
  std::size_t at = 0;
  while (at < last && word_at(a, at) == word_at(b, at)) at += kWordBytes;
  at = std::min(at, last);
  if (word_at(a, at) != word_at(b, at)) return word_at(a, at) < word_at(b, at) ? -1 : 1;
  return int{a.size() > b.size()} - int{a.size() < b.size()};
}

inline bool SameKey(std::string_view a, std::string_view b) {
  return a.size() == b.size() && CompareKeys(a, b) == 0;
}

// Orders any kinds of string.
struct ByBytes {
  using is_transparent = void;
  bool operator()(std::string_view a, std::string_view b) const { return CompareKeys(a, b) < 0; }
};

}  // namespace baton
