#include "ops/time_text.h"

#include <absl/time/time.h>

#include "base/error.h"
#include "base/quote.h"

namespace baton {

std::string FormatTime(UnixMillis time) {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", absl::FromUnixMillis(time), absl::UTCTimeZone());
}

Result<UnixMillis> ParseTime(std::string_view text) {
  absl::Time time;
  if (!absl::ParseTime(absl::RFC3339_full, std::string(text), &time, nullptr) ||
      time < absl::UnixEpoch() || time == absl::InfiniteFuture()) {
    return Error(Code::kInvalidArgument,
                 "{} is not a time with its zone, such as 2026-03-01T09:30:00Z or "
                 "2026-03-01T11:30:00.250+02:00",
                 QuoteBriefly(text));
  }
  return absl::ToUnixMillis(time);
}

}  // namespace baton
