#include "client/shell/terminal/screen.h"

#include <langinfo.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <clocale>
#include <cwchar>

namespace baton::shell {

// NOLINTBEGIN(concurrency-mt-unsafe): the locale is set once, before there are threads.
namespace {

// Removes the first character from `text`, and returns how many columns it takes. A character that
// the C library does not know, such as a new emoji, counts as wide, so that a line never overflows.
std::size_t TakeCharacter(std::string_view& text) {
  std::mbstate_t state{};
  wchar_t character = 0;
  const std::size_t bytes = std::mbrtowc(&character, text.data(), text.size(), &state);
  const bool decoded = bytes != 0 && bytes <= text.size();
  const std::size_t taken = decoded ? bytes : 1;
  text.remove_prefix(taken);
  return decoded && wcwidth(character) >= 0 ? wcwidth(character) : std::min<std::size_t>(taken, 2);
}

}  // namespace

void UseUtf8() {
  if (std::setlocale(LC_CTYPE, "C.UTF-8") == nullptr) std::setlocale(LC_CTYPE, "");
}

bool UsesUtf8() { return std::string_view(nl_langinfo(CODESET)) == "UTF-8"; }
// NOLINTEND(concurrency-mt-unsafe)

std::size_t ColumnsOf(std::string_view text) {
  std::size_t columns = 0;
  while (!text.empty()) columns += TakeCharacter(text);
  return columns;
}

ScreenSize SizeOfScreen(int descriptor) {
  winsize told{};
  ScreenSize size;
  if (ioctl(descriptor, TIOCGWINSZ, &told) != 0) return size;
  if (told.ws_col != 0) size.columns = told.ws_col;
  if (told.ws_row != 0) size.rows = told.ws_row;
  return size;
}

std::size_t ScreenColumns() { return SizeOfScreen(STDERR_FILENO).columns; }

std::string Clipped(std::string_view text, std::size_t columns) {
  if (ColumnsOf(text) <= columns) return std::string(text);
  const std::string dots(std::min<std::size_t>(columns, 3), '.');
  std::size_t kept = 0;
  std::string_view rest = text;
  for (std::size_t used = dots.size(); !rest.empty(); kept = text.size() - rest.size()) {
    used += TakeCharacter(rest);
    if (used > columns) break;
  }
  return std::string(text.substr(0, kept)) + dots;
}

std::string Table(const std::vector<TableRow>& rows) {
  constexpr std::size_t kAlignedColumnsMax = 48;
  std::vector<std::size_t> widths;
  for (const TableRow& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::size_t width = ColumnsOf(row[i]);
      if (width <= kAlignedColumnsMax) widths[i] = std::max(widths[i], width);
    }
  }
  std::string text;
  for (const TableRow& row : rows) {
    for (std::size_t i = 0; i + 1 < row.size(); ++i) {
      text.append(row[i]).append(2 + widths[i] - std::min(widths[i], ColumnsOf(row[i])), ' ');
    }
    text += row.back() + '\n';
  }
  return text;
}

}  // namespace baton::shell
