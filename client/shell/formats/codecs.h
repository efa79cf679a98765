#pragma once

// Bytes as text.

#include <optional>
#include <string>
#include <string_view>

namespace baton::shell {

std::string ToBase64(std::string_view bytes);
std::optional<std::string> FromBase64(std::string_view text);

// Without leading and trailing spaces and tabs.
std::string_view Trimmed(std::string_view text);

}  // namespace baton::shell
