#include "client/shell/formats/csv_record.h"

#include <algorithm>

#include "base/error.h"
#include "base/quote.h"
#include "client/shell/formats/line_reader.h"

namespace baton::shell {
namespace {

constexpr std::size_t kCellsMax = 16'384;  // As many as a spreadsheet has.

}  // namespace

Status CsvRecord::AddLine(std::string_view line, std::string_view ending) {
  if (!in_quotes_) {
    text_.clear();
    cells_.clear();
    StartCell(line);
  }
  while (true) {
    if (in_quotes_) ReadQuoted(line);
    if (in_quotes_) {
      text_ += ending;
      if (text_.size() <= LineReader::kLineBytesMax) return {};
      return Error(Code::kTooLarge, "a quote is not closed within {}",
                   FormatSize(LineReader::kLineBytesMax));
    }
    if (line.empty()) return {};
    if (line.front() != separator_) {
      return Error(Code::kInvalidArgument,
                   "{} follows a closing quote; write a quote inside quotes as \"\"",
                   QuoteBriefly(line));
    }
    if (cells_.size() == kCellsMax) {
      return Error(Code::kTooLarge, "the row exceeds the limit of {} fields", kCellsMax);
    }
    line.remove_prefix(1);
    StartCell(line);
  }
}

CsvRecord::Cell CsvRecord::operator[](std::size_t index) const {
  const Extent& cell = cells_[index];
  const std::size_t end = index + 1 < cells_.size() ? cells_[index + 1].start : text_.size();
  return {std::string_view(text_).substr(cell.start, end - cell.start), cell.quoted, cell.indented};
}

void CsvRecord::StartCell(std::string_view& rest) {
  const std::size_t spaces = CountSpaces(rest);
  in_quotes_ = quoting_ && rest.substr(spaces).starts_with('"');
  cells_.push_back({text_.size(), in_quotes_, spaces != 0});
  if (in_quotes_) return rest.remove_prefix(spaces + 1);
  const std::size_t length = std::min(rest.find(separator_), rest.size());
  text_ += rest.substr(0, length);
  rest.remove_prefix(length);
}

void CsvRecord::ReadQuoted(std::string_view& rest) {
  while (true) {
    const std::size_t quote = rest.find('"');
    text_ += rest.substr(0, quote);
    if (quote == std::string_view::npos) return;
    rest.remove_prefix(quote + 1);
    if (!rest.starts_with('"')) break;
    text_ += '"';
    rest.remove_prefix(1);
  }
  in_quotes_ = false;
  rest.remove_prefix(CountSpaces(rest));
}

std::size_t CsvRecord::CountSpaces(std::string_view text) const {
  const auto is_space = [this](char c) { return (c == ' ' || c == '\t') && c != separator_; };
  return std::ranges::find_if_not(text, is_space) - text.begin();
}

}  // namespace baton::shell
