#include "baton/keys.h"

#include <charconv>
#include <iterator>

#include "base/error.h"
#include "base/key_suffix.h"
#include "base/quote.h"

namespace baton::keys {
namespace {

namespace chrono = std::chrono;

// The bytes up to this one are escaped. So the `)` that ends a string sorts before every byte
// within one, and the escapes sort before all that stand for themselves.
constexpr unsigned char kEscape = '*';
// Added to a negative integer, which then has 19 digits that sort as it does.
constexpr std::uint64_t kNegativeBias = 10'000'000'000'000'000'000U;

constexpr Time kFirstTime = chrono::sys_days(chrono::year(1) / 1 / 1);
constexpr Time kEndOfTime = chrono::sys_days(chrono::year(10'000) / 1 / 1);
constexpr std::string_view kTimeShape = "@2031-01-02T03:04:05.678000Z";

void PutField(std::string& key, const std::string& text) {
  key += '(';
  for (const unsigned char byte : text) {
    if (byte <= kEscape) {
      fmt::format_to(std::back_inserter(key), "*{:02X}", byte);
    } else {
      key += static_cast<char>(byte);
    }
  }
  key += ')';
}

void PutField(std::string& key, std::int64_t number) {
  const auto bits = static_cast<std::uint64_t>(number);
  key += number >= 0 ? KeySuffix(bits) : fmt::format("-{:019}", kNegativeBias + bits);
}

void PutField(std::string& key, Time time) {
  if (time < kFirstTime || time >= kEndOfTime) {
    throw std::out_of_range("a key's time lies outside the years 1 to 9999");
  }
  const auto day = chrono::floor<chrono::days>(time);
  const chrono::year_month_day date(day);
  const chrono::hh_mm_ss clock(time - day);
  fmt::format_to(std::back_inserter(key), "@{:04}-{:02}-{:02}T{:02}:{:02}:{:02}.{:06}Z",
                 static_cast<int>(date.year()), static_cast<unsigned>(date.month()),
                 static_cast<unsigned>(date.day()), clock.hours().count(), clock.minutes().count(),
                 clock.seconds().count(), clock.subseconds().count());
}

// The readers take what they can, and Unpack checks that it is written the same way again.

template <typename Number>
Number NumberIn(std::string_view digits, int base = 10) {
  Number number = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), number, base);
  return number;
}

std::string TakeString(std::string_view key) {
  std::string text;
  for (std::size_t i = 1; i < key.size() && key[i] != ')'; ++i) {
    const bool is_escape = key[i] == kEscape;
    text +=
        is_escape ? static_cast<char>(NumberIn<unsigned char>(key.substr(i + 1, 2), 16)) : key[i];
    if (is_escape) i += 2;
  }
  return text;
}

Time TakeTime(std::string_view key) {
  if (key.size() < kTimeShape.size()) return {};
  const auto at = [key](std::size_t start, std::size_t digits) {
    return NumberIn<int>(key.substr(start, digits));
  };
  const chrono::year_month_day date = chrono::year(at(1, 4)) / at(6, 2) / at(9, 2);
  if (!date.ok()) return {};
  const Time time = chrono::sys_days(date) + chrono::hours(at(12, 2)) + chrono::minutes(at(15, 2)) +
                    chrono::seconds(at(18, 2)) + chrono::microseconds(at(21, 6));
  return time >= kFirstTime && time < kEndOfTime ? time : Time();
}

Field TakeField(std::string_view key) {
  if (key.starts_with('(')) return TakeString(key);
  if (key.starts_with('@')) return TakeTime(key);
  if (!key.starts_with('-')) return NumberIn<std::int64_t>(key.substr(0, kSuffixDigits));
  return static_cast<std::int64_t>(NumberIn<std::uint64_t>(key.substr(1, kSuffixDigits - 1)) -
                                   kNegativeBias);
}

}  // namespace

std::string PackFields(std::span<const Field> fields) {
  std::string key;
  for (const Field& field : fields) {
    if (!key.empty()) key += '/';
    std::visit([&key](const auto& value) { PutField(key, value); }, field);
  }
  return key;
}

Result<std::vector<Field>> Unpack(std::string_view key) {
  std::vector<Field> fields;
  for (std::string_view rest = key;;) {
    const std::string written = PackFields({&fields.emplace_back(TakeField(rest)), 1});
    if (rest == written) return fields;
    if (!rest.starts_with(written + '/')) {
      return Error(Code::kInvalidArgument,
                   "{} is not a tuple key: field {} is no string, integer or time",
                   QuoteBriefly(key), fields.size());
    }
    rest.remove_prefix(written.size() + 1);
  }
}

}  // namespace baton::keys
