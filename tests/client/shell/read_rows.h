#pragma once

// Reading an import file that is held in memory, for tests and fuzzers.

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "base/quote.h"
#include "client/shell/formats/row_reader.h"

namespace baton::shell {

struct Reading {
  std::vector<Row> rows;  // Up to the failure.
  std::vector<std::string> notes;
  Status failure;

  std::string Summary() const {
    std::string text = failure.ToString();
    for (const Row& row : rows) {
      text += '\n' + std::to_string(row.line) + Quote(row.put.key) + Quote(row.put.value);
    }
    return text;
  }
};

// The source gives at most `piece_bytes` at a time, as a pipe may.
inline Reading ReadRows(std::string_view file, const ReadOptions& options,
                        std::size_t piece_bytes) {
  const auto source = [&](std::span<char> buffer) -> Result<std::size_t> {
    const std::size_t bytes = file.copy(buffer.data(), std::min(buffer.size(), piece_bytes));
    file.remove_prefix(bytes);
    return bytes;
  };
  const auto reader = RowReader::Open(source, options);
  Reading reading{.failure = reader.status()};
  while (reading.failure.ok()) {
    Result<std::optional<Row>> row = (*reader)->Next();
    reading.failure = row.status();
    if (!row.ok()) break;
    if (!*row) {
      reading.notes = (*reader)->Notes();
      break;
    }
    reading.rows.push_back(**std::move(row));
  }
  return reading;
}

}  // namespace baton::shell
