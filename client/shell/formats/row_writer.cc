#include "client/shell/formats/row_writer.h"

#include <algorithm>
#include <array>
#include <span>

#include "base/quote.h"
#include "base/time_text.h"
#include "client/shell/formats/codecs.h"
#include "client/shell/formats/fields.h"

namespace baton::shell {
namespace {

constexpr auto kColumns = std::to_array({Field::kKey, Field::kValue, Field::kExpiresAt,
                                         Field::kKeyBase64, Field::kValueBase64, Field::kEscaped});
using Cells = std::array<std::string, kColumns.size()>;

bool IsControl(char c) { return static_cast<unsigned char>(c) < 0x20 || c == 0x7f; }

// By hand, since building a document for each row would be most of an export's work.
void AppendMember(std::string_view name, std::string_view bytes, std::string& out) {
  out.append("\"").append(name);
  if (!IsUtf8(bytes)) {
    out.append("_base64\":\"").append(ToBase64(bytes)) += '"';
    return;
  }
  out += "\":\"";
  for (const char c : bytes) {
    if (c == '"' || c == '\\') {
      out += {'\\', c};
    } else if (c == '\n') {
      out += "\\n";
    } else if (IsControl(c)) {
      constexpr std::string_view kDigits = "0123456789abcdef";
      out += {'\\', 'u', '0', '0', kDigits[c / 16], kDigits[c % 16]};
    } else {
      out += c;
    }
  }
  out += '"';
}

// Empty for a key that never ends.
std::string EndOf(const Item& item) {
  if (item.metadata.lease != 0) {
    return std::string(kLeaseMark) + std::to_string(item.metadata.lease);
  }
  return item.lifetime ? FormatTime(item.lifetime.expires_at) : "";
}

void AppendObject(const Item& item, std::string& out) {
  AppendMember("key", item.key, out += '{');
  AppendMember("value", item.value, out += ',');
  if (const std::string end = EndOf(item); !end.empty()) {
    AppendMember("expires_at", end, out += ',');
  }
  if (item.metadata.delayed_until != 0) {
    AppendMember("delayed_until", FormatTime(item.metadata.delayed_until), out += ',');
  }
  out += "}\n";
}

bool StartsFormula(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n\""), text.size()));
  // Spreadsheets in East Asian settings also take the full-width signs.
  constexpr auto kSigns =
      std::to_array<std::string_view>({"=", "+", "-", "@", "＝", "＋", "－", "＠"});
  return std::ranges::any_of(kSigns, [text](auto sign) { return text.starts_with(sign); });
}

// A number such as -5 or +1.5e3 starts with a sign, but a spreadsheet does not run it as a formula.
bool IsPlainNumber(std::string_view text) {
  const auto skip_one_of = [&text](std::string_view these) {
    const bool found = text.find_first_of(these) == 0;
    if (found) text.remove_prefix(1);
    return found;
  };
  const auto skip_digits = [&text] {
    const std::size_t digits = std::min(text.find_first_not_of("0123456789"), text.size());
    text.remove_prefix(digits);
    return digits;
  };
  skip_one_of("+-");
  std::size_t digits = skip_digits();
  if (skip_one_of(".")) digits += skip_digits();
  if (digits != 0 && skip_one_of("eE")) {
    skip_one_of("+-");
    digits = skip_digits();
  }
  return digits != 0 && text.empty();
}

// Whether the text has a formula after a separator or line end, as in "a;=1". A spreadsheet that
// expects semicolons would ignore our quotes and start a cell at the "=", which an apostrophe at
// the front of the text does not guard.
bool HidesFormula(std::string_view text) {
  while (true) {
    const std::size_t separator = text.find_first_of(",;\t\r\n");
    if (separator == std::string_view::npos) return false;
    text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n\"", separator + 1), text.size()));
    if (StartsFormula(text)) return true;
  }
}

bool FitsACell(Format format, std::string_view bytes) {
  const auto is_binary = [](char c) { return IsControl(c) && c != '\t' && c != '\n' && c != '\r'; };
  return IsUtf8(bytes) && std::ranges::none_of(bytes, is_binary) &&
         (format == Format::kRawCsv || !HidesFormula(bytes));
}

// Puts an apostrophe before each cell that could be run, and says so in the last cell. One that
// already starts with an apostrophe gets another, so that the reader can drop the first of each.
void GuardFormulas(Cells& cells) {
  for (std::string& cell : cells) {
    if ((StartsFormula(cell) && !IsPlainNumber(cell)) || cell.find_first_of("'\t\r\n") == 0) {
      cell.insert(0, 1, '\'');
      cells.back() = "yes";
    }
  }
}

void AppendCells(Format format, const Cells& cells, std::string& out) {
  const std::size_t columns = cells.size() - (format == Format::kRawCsv ? 1 : 0);
  for (const std::string& cell : std::span(cells).first(columns)) {
    if (&cell != &cells.front()) out += format == Format::kTsv ? '\t' : ',';
    if (cell.find_first_of(",;\t\"\r\n") == std::string::npos && Trimmed(cell) == cell) {
      out += cell;
      continue;
    }
    out += '"';
    for (const char c : cell) out.append(c == '"' ? 2 : 1, c);
    out += '"';
  }
  out += format == Format::kSpreadsheet ? "\r\n" : "\n";
}

}  // namespace

std::string FileHeader(Format format) {
  if (format == Format::kJsonLines) return "";
  // Without the mark, Excel does not take the file for UTF-8.
  std::string header(format == Format::kSpreadsheet ? kByteOrderMark : "");
  Cells names;
  std::ranges::transform(kColumns, names.begin(), NameOf);
  AppendCells(format, names, header);
  return header;
}

void AppendRow(Format format, const Item& item, std::string& out) {
  if (format == Format::kJsonLines) return AppendObject(item, out);
  const bool plain_key = FitsACell(format, item.key);
  const bool plain_value = FitsACell(format, item.value);
  Cells cells = {plain_key ? item.key : "", plain_value ? item.value : "", EndOf(item),
                 plain_key ? "" : ToBase64(item.key), plain_value ? "" : ToBase64(item.value)};
  if (format != Format::kRawCsv) GuardFormulas(cells);
  AppendCells(format, cells, out);
}

}  // namespace baton::shell
