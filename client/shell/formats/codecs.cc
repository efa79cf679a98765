#include "client/shell/formats/codecs.h"

#include <absl/strings/escaping.h>

#include <algorithm>

namespace baton::shell {

std::string ToBase64(std::string_view bytes) {
  return absl::Base64Escape({bytes.data(), bytes.size()});
}

std::optional<std::string> FromBase64(std::string_view text) {
  std::string bytes;
  if (!absl::Base64Unescape({text.data(), text.size()}, &bytes)) return std::nullopt;
  // Abseil passes over spaces and stray bits, and so would decode much that was never encoded.
  if (!ToBase64(bytes).starts_with(text)) return std::nullopt;
  return bytes;
}

std::string_view Trimmed(std::string_view text) {
  const auto is_space = [](char c) { return c == ' ' || c == '\t'; };
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

}  // namespace baton::shell
