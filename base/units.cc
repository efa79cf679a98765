#include "base/units.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <span>

#include "base/error.h"
#include "base/quote.h"

namespace baton {
namespace {

struct Unit {
  std::string_view suffix;
  std::uint64_t factor;
};

// Largest first. Formatting takes the first that divides evenly.
constexpr auto kSizeUnits = std::to_array<Unit>(
    {{"TiB", 1024 * kGiB}, {"GiB", kGiB}, {"MiB", kMiB}, {"KiB", kKiB}, {"B", 1}, {"", 1}});
constexpr auto kDurationUnits = std::to_array<Unit>(
    {{"d", 86'400'000}, {"h", 3'600'000}, {"m", 60'000}, {"s", 1000}, {"ms", 1}});

Result<std::uint64_t> ParseWithUnit(std::string_view text, std::span<const Unit> units,
                                    std::uint64_t most, std::string_view expected) {
  std::uint64_t count = 0;
  const auto [rest, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  const auto unit = std::ranges::find(units, text.substr(rest - text.data()), &Unit::suffix);
  if (error == std::errc::invalid_argument || unit == units.end()) {
    return Error(Code::kInvalidArgument, "{} is not {}", QuoteBriefly(text), expected);
  }
  if (error != std::errc() || count > most / unit->factor) {
    return Error(Code::kOutOfRange, "{} is too large", QuoteBriefly(text));
  }
  return count * unit->factor;
}

std::string FormatWithUnit(std::uint64_t amount, std::span<const Unit> units) {
  const Unit& unit = *std::ranges::find_if(units, [amount](const Unit& candidate) {
    return candidate.factor == 1 || (amount != 0 && amount % candidate.factor == 0);
  });
  return fmt::format("{}{}", amount / unit.factor, unit.suffix);
}

}  // namespace

Result<std::int64_t> ParseInteger(std::string_view text) {
  const std::string_view digits =
      text.starts_with('+') && !text.starts_with("+-") ? text.substr(1) : text;
  const char* const end = digits.data() + digits.size();
  std::int64_t number = 0;
  const auto [rest, error] = std::from_chars(digits.data(), end, number);
  if (error == std::errc::invalid_argument || rest != end) {
    return Error(Code::kNotANumber, "{} is not a whole number", QuoteBriefly(text));
  }
  if (error != std::errc()) {
    return Error(Code::kOutOfRange, "{} does not fit a signed 64-bit number", QuoteBriefly(text));
  }
  return number;
}

Result<std::uint64_t> ParseSize(std::string_view text) {
  return ParseWithUnit(text, kSizeUnits, INT64_MAX, "a size such as 4096, 16KiB or 256MiB");
}

std::string FormatSize(std::uint64_t bytes) { return FormatWithUnit(bytes, kSizeUnits); }

Result<std::chrono::milliseconds> ParseDuration(std::string_view text) {
  const Result<std::uint64_t> count = ParseWithUnit(text, kDurationUnits, kDurationMax.count(),
                                                    "a duration such as 200ms, 10s or 5m");
  BATON_TRY(count);
  return std::chrono::milliseconds(*count);
}

std::string FormatDuration(std::chrono::milliseconds duration) {
  return FormatWithUnit(duration.count(), kDurationUnits);
}

}  // namespace baton
