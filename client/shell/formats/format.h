#pragma once

// The files that `import` reads and `export` writes. docs/import-export.md describes them.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace baton::shell {

enum class Format : std::uint8_t {
  kJsonLines,
  kCsv,
  kTsv,
  kSpreadsheet,  // CSV in which no cell can be taken for a formula.
};

struct ReadOptions {
  std::optional<Format> format;  // Unset to go by the content.
  std::string encoding;          // As iconv names it; empty for UTF-8. A byte order mark wins.
  std::string key_column;        // Empty for the usual names.
  std::string value_column;
  bool trim = false;  // Drop the spaces around unquoted fields.
};

// What the extension of `path` stands for, if anything.
std::optional<Format> FormatOfPath(std::string_view path);

inline constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

}  // namespace baton::shell
