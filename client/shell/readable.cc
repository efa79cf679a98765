#include "client/shell/readable.h"

#include <fmt/core.h>

#include <array>

namespace baton::shell {
namespace {

std::string ToTenths(double number) {
  std::string text = fmt::format("{:.1f}", number);
  if (text.ends_with(".0")) text.resize(text.size() - 2);
  return text;
}

}  // namespace

std::string ReadableTime(Elapsed time) {
  using namespace std::chrono_literals;
  if (time < 999.5ms) return fmt::format("{:.3g}ms", time.count());
  if (time < 59.95s) return fmt::format("{:.1f}s", time / 1s);
  const std::int64_t seconds = std::chrono::round<std::chrono::seconds>(time).count();
  const std::int64_t minutes = seconds / 60;
  const std::int64_t hours = minutes / 60;
  if (hours == 0) return fmt::format("{}m {}s", minutes, seconds % 60);
  if (hours < 24) return fmt::format("{}h {}m", hours, minutes % 60);
  return fmt::format("{}d {}h", hours / 24, hours % 24);
}

std::string ReadableSize(std::uint64_t bytes) {
  constexpr std::array kUnitNames = {"B", "KiB", "MiB", "GiB", "TiB"};
  auto amount = static_cast<double>(bytes);
  std::size_t unit = 0;
  for (; amount >= 1023.95 && unit + 1 < kUnitNames.size(); ++unit) amount /= 1024;
  return ToTenths(amount) + kUnitNames[unit];
}

std::string ReadableNumber(double number) {
  if (number < 10) return ToTenths(number);
  std::string digits = fmt::format("{:.0f}", number);
  for (std::size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, 1, ',');
  return digits;
}

}  // namespace baton::shell
