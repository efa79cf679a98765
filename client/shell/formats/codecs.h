#pragma once

// Conversions between a field's bytes and the text that stands for them in a file.

#include <optional>
#include <string>
#include <string_view>

namespace baton::shell {

std::string ToBase64(std::string_view bytes);
// The text may be broken into lines, as PostgreSQL and `base64` write it. Nothing if it is invalid.
std::optional<std::string> FromBase64(std::string_view lines);

// Undoes the escapes that PostgreSQL's COPY writes. Nothing if a backslash starts none of them.
std::optional<std::string> FromPostgresText(std::string_view text);

// Without leading and trailing spaces and tabs.
std::string_view Trimmed(std::string_view text);

}  // namespace baton::shell
