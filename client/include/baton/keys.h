#pragma once

// Keys made of strings, integers and times, which sort as the tuples do. docs/keys.md has the
// format.
//
//   keys::Pack("order", "ada", 42)   is   (order)/(ada)/00000000000000000042

#include <chrono>
#include <concepts>
#include <cstdint>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "baton/status.h"

namespace baton::keys {

using Time = std::chrono::sys_time<std::chrono::microseconds>;
using Field = std::variant<std::string, std::int64_t, Time>;

inline Field FieldOf(std::string_view text) { return std::string(text); }

template <std::integral Integer>
Field FieldOf(Integer number) {
  if (!std::in_range<std::int64_t>(number)) {
    throw std::out_of_range("a key's integer needs 65 bits");
  }
  return static_cast<std::int64_t>(number);
}

template <typename Duration>
Field FieldOf(std::chrono::sys_time<Duration> time) {
  constexpr std::chrono::duration<double> kLongest = std::chrono::microseconds::max() / 2;
  if (std::chrono::abs(std::chrono::duration<double>(time.time_since_epoch())) > kLongest) {
    return Time::max();  // Which PackFields refuses.
  }
  return std::chrono::floor<std::chrono::microseconds>(time);
}

// All of these throw std::out_of_range for an integer that is no int64_t, or a time outside the
// years 1 to 9999.

std::string PackFields(std::span<const Field> fields);

template <typename First, typename... Rest>
std::string Pack(const First& first, const Rest&... rest) {
  const Field fields[] = {FieldOf(first), FieldOf(rest)...};  // NOLINT(modernize-avoid-c-arrays)
  return PackFields(fields);
}

// What all longer tuples with these fields start with. A put that appends the version or a counter
// to it makes one of those.
template <typename... Fields>
std::string Prefix(const Fields&... fields) {
  return Pack(fields...) + '/';
}

// Fails with INVALID_ARGUMENT unless Pack could have made the key.
Result<std::vector<Field>> Unpack(std::string_view key);

}  // namespace baton::keys
