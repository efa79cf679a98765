#pragma once

// Points in time as people write them.

#include <string>
#include <string_view>

#include "baton/status.h"
#include "baton/types.h"

namespace baton {

// As in "2026-03-01T09:30:00.250Z".
std::string FormatTime(UnixMillis time);

// RFC 3339, with a space allowed for the T and the seconds optional. The zone is never guessed.
Result<UnixMillis> ParseTime(std::string_view text);

}  // namespace baton
