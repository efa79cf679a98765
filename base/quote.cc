#include "base/quote.h"

#include <fmt/core.h>
#include <utf8cpp/utf8.h>

namespace baton {
namespace {

// Controls, line separators and direction overrides would let a key redraw the text around it.
bool IsSafeToPrint(char32_t c) {
  return c >= 0x20 && (c < 0x7f || c > 0x9f) && (c < 0x2028 || c > 0x202e) &&
         (c < 0x2066 || c > 0x2069);
}

void AppendHexEscapes(std::string_view bytes, std::string& out) {
  for (const unsigned char byte : bytes) out += fmt::format("\\x{:02x}", byte);
}

// `text` must be valid UTF-8.
void AppendEscaped(std::string_view text, std::string& out) {
  for (const char* next = text.data(); next != text.data() + text.size();) {
    const char* const start = next;
    const char32_t c = utf8::unchecked::next(next);
    if (c == '"' || c == '\\') {
      out += {'\\', *start};
    } else if (c == '\n') {
      out += "\\n";
    } else if (c == '\t') {
      out += "\\t";
    } else if (IsSafeToPrint(c)) {
      out += std::string_view(start, next);
    } else {
      AppendHexEscapes({start, next}, out);
    }
  }
}

}  // namespace

bool IsUtf8(std::string_view bytes) { return utf8::is_valid(bytes.begin(), bytes.end()); }

std::string Quote(std::string_view bytes) {
  std::string quoted = "\"";
  while (true) {
    const std::size_t valid = utf8::find_invalid(bytes.begin(), bytes.end()) - bytes.begin();
    AppendEscaped(bytes.substr(0, valid), quoted);
    if (valid == bytes.size()) return quoted + '"';
    AppendHexEscapes(bytes.substr(valid, 1), quoted);
    bytes.remove_prefix(valid + 1);
  }
}

std::string QuoteBriefly(std::string_view bytes) {
  constexpr std::size_t kShownBytes = 64;
  if (bytes.size() <= kShownBytes) return Quote(bytes);
  return fmt::format("{}... ({} bytes)", Quote(bytes.substr(0, kShownBytes)), bytes.size());
}

}  // namespace baton
