#pragma once

// Numbers, sizes and durations as users write them.

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

#include "baton/status.h"

namespace baton {

inline constexpr std::uint64_t kKiB = 1024;
inline constexpr std::uint64_t kMiB = 1024 * kKiB;
inline constexpr std::uint64_t kGiB = 1024 * kMiB;

// A century still fits a clock's nanoseconds when added to the present.
inline constexpr std::chrono::milliseconds kDurationMax = std::chrono::days(36'525);

// A signed 64-bit decimal: an optional sign, then digits. NOT_A_NUMBER or OUT_OF_RANGE otherwise.
Result<std::int64_t> ParseInteger(std::string_view text);

// "4096", "512B", "16KiB", "256MiB", "2GiB" or "1TiB".
Result<std::uint64_t> ParseSize(std::string_view text);
std::string FormatSize(std::uint64_t bytes);

// "200ms", "10s", "5m", "24h" or "7d".
Result<std::chrono::milliseconds> ParseDuration(std::string_view text);
std::string FormatDuration(std::chrono::milliseconds duration);

}  // namespace baton
