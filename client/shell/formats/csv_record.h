#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "baton/status.h"

namespace baton::shell {

// One record of RFC 4180, put together from its lines. Beyond the RFC, a quote inside an unquoted
// cell is text, and spaces may stand around a quoted one.
//
// libcsv is not used, because none of its modes both reads a bare quote, as in 5" disk, and refuses
// a stray one inside quotes, and it does not report which cells were quoted. It also takes 2.5
// times as long on a short row (145 ns against 57).
//
// Threads: one at a time.
class CsvRecord {
 public:
  struct Cell {
    std::string_view text;
    bool quoted = false;
    bool indented = false;  // A space stood before it, or before its quote.
  };

  // With `quoting` off, as for PostgreSQL's text format, every quote is text.
  explicit CsvRecord(char separator, bool quoting = true)
      : separator_(separator), quoting_(quoting) {}

  // Starts a new record with `line`, or continues this one if it is unfinished(). The line's
  // `ending` becomes part of a cell if it falls inside quotes.
  Status AddLine(std::string_view line, std::string_view ending);

  bool unfinished() const { return in_quotes_; }  // A quote is still open.
  char separator() const { return separator_; }
  std::size_t size() const { return cells_.size(); }
  Cell operator[](std::size_t index) const;

 private:
  struct Extent {
    std::size_t start = 0;  // In `text_`. It ends where the next starts.
    bool quoted = false;
    bool indented = false;
  };

  // Each consumes what it reads from `rest`.
  void StartCell(std::string_view& rest);
  void ReadQuoted(std::string_view& rest);

  std::size_t CountSpaces(std::string_view text) const;

  char separator_;
  bool quoting_;
  bool in_quotes_ = false;
  std::string text_;
  std::vector<Extent> cells_;
};

}  // namespace baton::shell
