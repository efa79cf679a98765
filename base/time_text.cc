#include "base/time_text.h"

#include <absl/time/time.h>

#include "base/error.h"
#include "base/quote.h"

namespace baton {

std::string FormatTime(UnixMillis time) {
  return absl::FormatTime("%E4Y-%m-%dT%H:%M:%E3SZ", absl::FromUnixMillis(time),
                          absl::UTCTimeZone());
}

Result<UnixMillis> ParseTime(std::string_view text) {
  constexpr std::size_t kDateBytes = std::string_view("2031-01-02").size();
  // Abseil alone would take a year of any length, and stop at a zero byte.
  if (text.size() >= kDateBytes && text[4] == '-' && text.find('\0') == std::string_view::npos) {
    std::string time(text);
    if (time.size() > kDateBytes && time[kDateBytes] == ' ') time[kDateBytes] = 'T';
    if (time.ends_with("UTC")) time.replace(time.size() - 3, 3, "Z");
    absl::Time parsed;
    const auto matches = [&](const char* format) {
      return absl::ParseTime(format, time, &parsed, nullptr);
    };
    if (matches("%E4Y-%m-%d%ET%H:%M:%E*S %Ez") || matches("%E4Y-%m-%d%ET%H:%M %Ez")) {
      return absl::ToUnixMillis(parsed);
    }
    if (matches("%E4Y-%m-%d%ET%H:%M:%E*S") || matches("%E4Y-%m-%d%ET%H:%M") ||
        matches("%E4Y-%m-%d")) {
      return Error(Code::kInvalidArgument,
                   "the time {} has no zone; write it like 2031-01-02T03:04:05Z, or with +01:00",
                   QuoteBriefly(text));
    }
  }
  return Error(Code::kInvalidArgument, "{} is not a time such as 2031-01-02T03:04:05Z",
               QuoteBriefly(text));
}

}  // namespace baton
