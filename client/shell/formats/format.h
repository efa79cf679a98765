#pragma once

// The files that `import` reads and `export` writes. docs/import-export.md describes them.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace baton::shell {

enum class Format : std::uint8_t {
  kJsonLines,
  // The next three escape any cell that a spreadsheet would run as a formula.
  kCsv,
  kTsv,
  kSpreadsheet,  // CSV with a byte order mark and CRLF.
  kRawCsv,       // CSV with no such escapes.
};

// What quotes and backslashes mean in a file of rows and columns.
enum class Dialect : std::uint8_t {
  kUnknown,   // As kCsv, but a cell that PostgreSQL would have meant otherwise is refused.
  kCsv,       // Quotes stand around a cell, and a backslash is text.
  kPostgres,  // The text format of COPY: a quote is text, and a backslash starts an escape.
};

struct ReadOptions {
  std::optional<Format> format;  // If unset, the content decides.
  Dialect dialect = Dialect::kUnknown;
  std::string encoding = "UTF-8";  // As iconv names it. A byte order mark overrides it.
  std::string key_column;          // Empty for the usual names.
  std::string value_column;
  bool trim = false;  // Drop the spaces around unquoted fields.
};

// What the extension of `path` stands for, if anything.
std::optional<Format> FormatOfPath(std::string_view path);

inline constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

}  // namespace baton::shell
