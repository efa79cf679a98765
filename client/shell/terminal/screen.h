#pragma once

// Measuring and aligning text for a terminal.

#include <string>
#include <string_view>
#include <vector>

namespace baton::shell {

// Makes the C library read UTF-8, whatever the environment says: in the C locale, libedit would
// drop every character beyond ASCII from what is typed. To be called before any thread starts.
void UseUtf8();
bool UsesUtf8();

// Of standard error's terminal, or 80.
std::size_t ScreenColumns();

struct ScreenSize {
  std::size_t columns = 80;
  std::size_t rows = 24;

  bool operator==(const ScreenSize&) const = default;
};

// The usual size, if the terminal does not tell.
ScreenSize SizeOfScreen(int descriptor);

// The columns that UTF-8 text takes.
std::size_t ColumnsOf(std::string_view text);

// The start of `text` that fits, with "..." for the rest.
std::string Clipped(std::string_view text, std::size_t columns);

using TableRow = std::vector<std::string>;

// Rows of any length, as lines in which the cells line up. A very wide cell moves only its own row.
std::string Table(const std::vector<TableRow>& rows);

}  // namespace baton::shell
