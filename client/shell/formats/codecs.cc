#include "client/shell/formats/codecs.h"

#include <absl/strings/escaping.h>

namespace baton::shell {

std::string ToBase64(std::string_view bytes) {
  return absl::Base64Escape({bytes.data(), bytes.size()});
}

std::optional<std::string> FromBase64(std::string_view lines) {
  std::string text(lines);
  std::erase_if(text, [](char c) { return c == '\n' || c == '\r'; });
  std::string bytes;
  if (!absl::Base64Unescape(text, &bytes)) return std::nullopt;
  // Abseil passes over spaces and stray bits, and so would decode much that was never encoded.
  if (!ToBase64(bytes).starts_with(text)) return std::nullopt;
  return bytes;
}

std::optional<std::string> FromPostgresText(std::string_view text) {
  constexpr std::string_view kLetters = "bfnrtv\\";
  constexpr std::string_view kMeanings = "\b\f\n\r\t\v\\";
  std::string bytes;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] != '\\') {
      bytes += text[i];
      continue;
    }
    const std::size_t escape = ++i < text.size() ? kLetters.find(text[i]) : std::string_view::npos;
    if (escape == std::string_view::npos) return std::nullopt;
    bytes += kMeanings[escape];
  }
  return bytes;
}

std::string_view Trimmed(std::string_view text) {
  const auto is_space = [](char c) { return c == ' ' || c == '\t'; };
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

}  // namespace baton::shell
