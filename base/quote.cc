#include "base/quote.h"

#include <fmt/core.h>

#include <array>
#include <bit>
#include <optional>

namespace baton {
namespace {

struct Character {
  char32_t code_point;
  std::size_t bytes;
};

std::optional<Character> DecodeFirst(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  const auto length = static_cast<std::size_t>(std::countl_one(lead));
  if (length == 0) return Character{lead, 1};
  if (length == 1 || length > 4 || length > text.size()) return std::nullopt;

  char32_t code_point = lead & (0x7fU >> length);
  for (const char byte : text.substr(1, length - 1)) {
    if ((byte & 0xc0) != 0x80) return std::nullopt;
    code_point = code_point << 6 | (byte & 0x3f);
  }
  constexpr std::array<char32_t, 5> kLeastForLength = {0, 0, 0x80, 0x800, 0x10000};
  const bool surrogate = code_point >= 0xd800 && code_point <= 0xdfff;
  if (code_point < kLeastForLength[length] || code_point > 0x10ffff || surrogate) {
    return std::nullopt;
  }
  return Character{code_point, length};
}

// Controls, line separators and direction overrides would let a key redraw the text around it.
bool IsSafeToPrint(char32_t c) {
  return c >= 0x20 && (c < 0x7f || c > 0x9f) && (c < 0x2028 || c > 0x202e) &&
         (c < 0x2066 || c > 0x2069);
}

}  // namespace

bool IsUtf8(std::string_view bytes) {
  while (!bytes.empty()) {
    const std::optional<Character> next = DecodeFirst(bytes);
    if (!next) return false;
    bytes.remove_prefix(next->bytes);
  }
  return true;
}

std::string Quote(std::string_view bytes) {
  std::string quoted = "\"";
  while (!bytes.empty()) {
    const std::optional<Character> next = DecodeFirst(bytes);
    const char first = bytes.front();
    std::size_t used = 1;
    if (first == '"' || first == '\\') {
      quoted += {'\\', first};
    } else if (first == '\n') {
      quoted += "\\n";
    } else if (first == '\t') {
      quoted += "\\t";
    } else if (next && IsSafeToPrint(next->code_point)) {
      used = next->bytes;
      quoted += bytes.substr(0, used);
    } else {
      quoted += fmt::format("\\x{:02x}", static_cast<unsigned char>(first));
    }
    bytes.remove_prefix(used);
  }
  return quoted + '"';
}

std::string QuoteBriefly(std::string_view bytes) {
  constexpr std::size_t kShownBytes = 64;
  if (bytes.size() <= kShownBytes) return Quote(bytes);
  return fmt::format("{}... ({} bytes)", Quote(bytes.substr(0, kShownBytes)), bytes.size());
}

}  // namespace baton
