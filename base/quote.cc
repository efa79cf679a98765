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

void AppendEscapes(std::string_view bytes, std::string& out) {
  for (const char byte : bytes) {
    if (byte == '"' || byte == '\\') {
      out += {'\\', byte};
    } else if (byte == '\n') {
      out += "\\n";
    } else if (byte == '\t') {
      out += "\\t";
    } else {
      constexpr std::string_view kDigits = "0123456789abcdef";
      const auto number = static_cast<unsigned char>(byte);
      out += {'\\', 'x', kDigits[number / 16], kDigits[number % 16]};
    }
  }
}

// Appends valid UTF-8, with escapes for the characters that need them.
void AppendText(std::string_view text, std::string& out) {
  const char* const end = text.data() + text.size();
  const char* unwritten = text.data();
  for (const char* next = text.data(); next != end;) {
    const char* const start = next;
    const char32_t c = utf8::unchecked::next(next);
    if (IsSafeToPrint(c) && c != '"' && c != '\\') continue;
    out += std::string_view(unwritten, start);
    AppendEscapes({start, next}, out);
    unwritten = next;
  }
  out += std::string_view(unwritten, end);
}

}  // namespace

bool IsUtf8(std::string_view bytes) { return utf8::is_valid(bytes.begin(), bytes.end()); }

std::string Quote(std::string_view bytes) {
  std::string quoted = "\"";
  while (true) {
    const std::size_t valid = utf8::find_invalid(bytes.begin(), bytes.end()) - bytes.begin();
    AppendText(bytes.substr(0, valid), quoted);
    if (valid == bytes.size()) return quoted + '"';
    AppendEscapes(bytes.substr(valid, 1), quoted);
    bytes.remove_prefix(valid + 1);
  }
}

std::string QuoteBriefly(std::string_view bytes) {
  constexpr std::size_t kShownBytes = 64;
  if (bytes.size() <= kShownBytes) return Quote(bytes);
  return fmt::format("{}... ({} bytes)", Quote(bytes.substr(0, kShownBytes)), bytes.size());
}

}  // namespace baton
