#pragma once

// Bytes and times as text.

#include <optional>
#include <string>
#include <string_view>

#include "base/status.h"
#include "base/types.h"

namespace baton::shell {

std::string ToBase64(std::string_view bytes);
std::optional<std::string> FromBase64(std::string_view text);

// "2031-01-02T03:04:05.678Z".
std::string FormatTime(UnixMillis time);
// RFC 3339, with a space allowed for the T and the seconds optional. The zone is never guessed.
Result<UnixMillis> ParseTime(std::string_view text);

// Without leading and trailing spaces and tabs.
std::string_view Trimmed(std::string_view text);

}  // namespace baton::shell
