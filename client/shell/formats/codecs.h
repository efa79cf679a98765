#pragma once

// Bytes as text.

#include <optional>
#include <string>
#include <string_view>

namespace baton::shell {

std::string ToBase64(std::string_view bytes);
// It may be broken into lines, as by PostgreSQL and `base64`.
std::optional<std::string> FromBase64(std::string_view lines);

// Undoes the escapes that PostgreSQL's COPY writes. Nothing if a backslash starts none of them.
std::optional<std::string> FromPostgresText(std::string_view text);

// Without leading and trailing spaces and tabs.
std::string_view Trimmed(std::string_view text);

}  // namespace baton::shell
