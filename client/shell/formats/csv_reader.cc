// CSV as people save it: finding the header and its separator, and reading the rows under it.

#include <algorithm>
#include <array>
#include <forward_list>
#include <utility>

#include "base/error.h"
#include "base/quote.h"
#include "client/shell/formats/codecs.h"
#include "client/shell/formats/csv_record.h"
#include "client/shell/formats/fields.h"
#include "client/shell/formats/ignored_names.h"
#include "client/shell/formats/row_reader.h"

namespace baton::shell {
namespace {

constexpr std::uint64_t kTitleLinesMax = 100;
constexpr std::string_view kPostgresNull = "\\N";
constexpr std::array kExportedFields = {Field::kKey, Field::kValue, Field::kExpiresAt,
                                        Field::kKeyBase64, Field::kValueBase64};

bool IsEmpty(const CsvRecord::Cell& cell) {
  return (cell.quoted ? cell.text : Trimmed(cell.text)).empty();
}

// How many cells there are, up to the last that is not empty.
std::size_t FilledWidth(const CsvRecord& record) {
  std::size_t width = record.size();
  while (width > 0 && IsEmpty(record[width - 1])) --width;
  return width;
}

class CsvReader final : public RowReader {
 public:
  CsvReader(std::unique_ptr<LineReader> lines, ReadOptions options)
      : lines_(std::move(lines)), options_(std::move(options)), dialect_(options_.dialect) {}

  Status FindHeader() {
    std::string first;
    while (lines_->number() < kTitleLinesMax) {
      const Result<bool> more = lines_->Next();
      BATON_TRY(more);
      if (!*more) break;
      for (const char separator : {',', ';', '\t', '|'}) {
        if (ReadAsHeader(separator)) return AdoptHeader();
      }
      if (lines_->line().find_first_not_of(" \t,;|\"") == std::string_view::npos) continue;
      if (title_.first == 0) first = QuoteBriefly(lines_->line());
      title_.Add(lines_->number());
    }
    if (title_.first == 0) return Error(Code::kInvalidArgument, "the file is empty");
    return Error(Code::kInvalidArgument,
                 "line {}: {} is not a header with the columns {} and {}, and none follows; add "
                 "one, or name the columns with `key column NAME value column NAME`",
                 title_.first, first,
                 Quote(options_.key_column.empty() ? "key" : options_.key_column),
                 Quote(options_.value_column.empty() ? "value" : options_.value_column));
  }

  Result<std::optional<Row>> Next() override {
    while (true) {
      const Result<bool> more = lines_->Next();
      BATON_TRY(more);
      if (!*more) return std::nullopt;
      const std::uint64_t start = lines_->number();
      if (RepeatsHeader()) {
        // Exports were joined here. It cannot be a row, since "expires_at" is not a time.
        if (HasColumn(Field::kExpiresAt)) continue;
        return Error(Code::kInvalidArgument,
                     "line {}: it repeats the header; remove it or, if it is a row, quote it anew",
                     start);
      }
      BATON_TRY(ReadRecord(start));
      if (lines_->ending().empty() && MayBeTruncated()) {
        return Error(Code::kInvalidArgument,
                     "line {}: the file ends in the middle of the row, so it seems to be cut "
                     "short; if the row is whole, end its line",
                     start);
      }
      if (FilledWidth(record_) == 0) continue;
      seen_short_row_ |= record_.size() < columns_.size();
      Result<Row> row = ToRow(start);
      if (!row.ok()) return AtLine(start, row.status());
      return *std::move(row);
    }
  }

  std::vector<std::string> Notes() const override {
    std::vector<std::string> notes;
    if (title_.count != 0) notes.push_back("skipped " + title_.Text() + ", above the header");
    ignored_.AppendNote("column", notes);
    if (header_indented_ && !options_.trim) {
      notes.emplace_back("dropped the spaces around unquoted fields, since the header has them");
    }
    if (spaced_.count != 0) {
      notes.push_back("kept spaces around a key or value on " + spaced_.Text() +
                      "; `trim` drops them");
    }
    return notes;
  }

 private:
  struct LineCount {
    std::uint64_t first = 0;
    std::uint64_t count = 0;

    void Add(std::uint64_t line) {
      if (count++ == 0) first = line;
    }
    std::string Text() const {
      return count == 1 ? fmt::format("line {}", first)
                        : fmt::format("line {} and {} more", first, count - 1);
    }
  };

  bool HasColumn(Field field) const { return std::ranges::count(columns_, field) != 0; }

  // Whether the line, split at `separator`, names a key and a value.
  bool ReadAsHeader(char separator) {
    record_ = CsvRecord(separator, /*quoting=*/dialect_ != Dialect::kPostgres);
    if (!record_.AddLine(lines_->line(), "").ok() || record_.unfinished()) return false;
    columns_.resize(FilledWidth(record_));
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      columns_[i] = FindField(record_[i].text, options_.key_column, options_.value_column);
    }
    return (HasColumn(Field::kKey) || HasColumn(Field::kKeyBase64)) &&
           (HasColumn(Field::kValue) || HasColumn(Field::kValueBase64));
  }

  Status AdoptHeader() {
    header_ = lines_->line();
    exported_ = std::ranges::all_of(kExportedFields, [this](Field one) { return HasColumn(one); });
    // PostgreSQL's text format has no quotes around the names.
    if (dialect_ == Dialect::kUnknown && (exported_ || record_[0].quoted)) dialect_ = Dialect::kCsv;
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      header_indented_ |= i > 0 && record_[i].indented;
      if (!columns_[i] || columns_[i] == Field::kKey || columns_[i] == Field::kValue) {
        cells_min_ = i + 1;
      }
      if (!columns_[i]) {
        ignored_.Add(Trimmed(record_[i].text));
      } else if (std::ranges::count(columns_, columns_[i]) > 1) {
        return Error(Code::kInvalidArgument, "line {}: the header has two columns for {}",
                     lines_->number(), NameOf(*columns_[i]));
      }
    }
    return {};
  }

  bool RepeatsHeader() const {
    std::string_view line = lines_->line();
    if (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
    return line == header_;
  }

  Status ReadRecord(std::uint64_t start) {
    while (true) {
      const Status added = record_.AddLine(lines_->line(), lines_->ending());
      if (!added.ok()) return AtLine(start, added);
      if (!record_.unfinished()) return {};
      const Result<bool> more = lines_->Next();
      BATON_TRY(more);
      if (!*more) return Error(Code::kInvalidArgument, "line {}: a quote is never closed", start);
    }
  }

  // Whether a last row that has no line end seems to be cut short. People often leave the last line
  // end out, so that alone proves nothing.
  bool MayBeTruncated() const {
    if (FilledWidth(record_) == 0) {
      // An exported row starts with empty cells if its key is in base64.
      return exported_ && record_.size() > 1 && record_.size() < kExportedFields.size();
    }
    if (dialect_ == Dialect::kPostgres) return true;  // PostgreSQL ends every line.
    if (record_.size() < columns_.size()) return !seen_short_row_;
    if (!exported_) return false;
    // The row has all its cells, but in an export the others show what the last one should hold.
    const std::string_view last = record_[columns_.size() - 1].text;
    bool guarded = false;
    bool has_value = false;
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      guarded |= record_[i].text.starts_with('\'');
      has_value |= columns_[i] == Field::kValue && !record_[i].text.empty();
    }
    if (columns_.back() == Field::kEscaped) return guarded && last != "yes";
    return columns_.back() == Field::kValueBase64 && !has_value;
  }

  // Nothing in a file says whether PostgreSQL wrote it, and a guess could store the wrong bytes.
  Status CheckUnambiguous(const CsvRecord::Cell& cell) const {
    const bool tabs = record_.separator() == '\t';
    std::string_view doubt;
    if (!cell.quoted && cell.text == kPostgresNull) {
      doubt = "may be PostgreSQL's null";
    } else if (tabs && cell.text.find('\\') != std::string_view::npos &&
               FromPostgresText(cell.text)) {
      doubt = "may have PostgreSQL's escapes";
    } else if (tabs && cell.quoted && !cell.text.empty() && Trimmed(cell.text) == cell.text &&
               cell.text.find_first_of(",;\t\r\n\"") == std::string_view::npos) {
      doubt = "is in quotes that it does not need, which may be part of it";
    } else {
      return {};
    }
    return Error(Code::kInvalidArgument,
                 "{} {}; add `as postgres` for the text format of COPY, or `as csv` if backslashes "
                 "are text and quotes are not",
                 QuoteBriefly(cell.text), doubt);
  }

  // Returns what the cell means, or nothing for a null. The text is valid until the next row.
  Result<std::optional<std::string_view>> TextOf(Field field, const CsvRecord::Cell& cell,
                                                 bool keep_spaces) {
    const std::string_view text = keep_spaces || cell.quoted ? cell.text : Trimmed(cell.text);
    // Base64 has no backslashes of its own, so in such a cell they can only be PostgreSQL's.
    const bool base64 = field == Field::kKeyBase64 || field == Field::kValueBase64;
    if (dialect_ == Dialect::kUnknown && !base64) BATON_TRY(CheckUnambiguous(cell));
    const bool escapes =
        dialect_ == Dialect::kPostgres || (dialect_ == Dialect::kUnknown && base64);
    if (!escapes || text.find('\\') == std::string_view::npos) return std::optional(text);
    if (text == kPostgresNull) return std::optional<std::string_view>();
    std::optional<std::string> meant = FromPostgresText(text);
    if (!meant) {
      return Error(Code::kInvalidArgument, "{} has a backslash that starts no escape",
                   QuoteBriefly(text));
    }
    return std::optional<std::string_view>(unescaped_.emplace_front(*std::move(meant)));
  }

  Result<Row> ToRow(std::uint64_t line) {
    if (FilledWidth(record_) > columns_.size()) {
      return Error(Code::kInvalidArgument,
                   "the row has {} fields and the header {}; put quotes around a field that has "
                   "{} in it",
                   FilledWidth(record_), columns_.size(), Quote(std::string{record_.separator()}));
    }
    if (record_.size() < cells_min_) {
      return Error(Code::kInvalidArgument, "the row has {} of the header's {} fields",
                   record_.size(), columns_.size());
    }
    unescaped_.clear();
    Fields fields;
    bool spaced = false;
    for (std::size_t i = 0; i < std::min(record_.size(), columns_.size()); ++i) {
      if (!columns_[i]) continue;
      const CsvRecord::Cell cell = record_[i];
      const bool keep = !options_.trim && !header_indented_ &&
                        (columns_[i] == Field::kKey || columns_[i] == Field::kValue);
      spaced |= keep && !cell.quoted && Trimmed(cell.text).size() != cell.text.size();
      const Result<std::optional<std::string_view>> text = TextOf(*columns_[i], cell, keep);
      BATON_TRY(text);
      fields[*columns_[i]] = *text;
    }
    if (spaced) spaced_.Add(line);
    return fields.ToRow(line);
  }

  const std::unique_ptr<LineReader> lines_;
  const ReadOptions options_;
  Dialect dialect_;
  CsvRecord record_{','};
  std::forward_list<std::string> unescaped_;  // The text of the record's cells that had escapes.
  std::string header_;
  std::vector<std::optional<Field>> columns_;
  // The fewest cells that a row may have. It may leave out optional columns at its end, such as
  // expires_at. A shorter row is refused, since there is no telling which cell it lacks.
  std::size_t cells_min_ = 0;
  bool seen_short_row_ = false;   // An earlier row left out optional columns.
  bool exported_ = false;         // The header is one that `export` writes.
  bool header_indented_ = false;  // As in "key, value": such spaces are layout, not data.
  LineCount title_;
  LineCount spaced_;
  IgnoredNames ignored_;
};

}  // namespace

Result<std::unique_ptr<RowReader>> ReadCsv(std::unique_ptr<LineReader> lines, ReadOptions options) {
  auto reader = std::make_unique<CsvReader>(std::move(lines), std::move(options));
  BATON_TRY(reader->FindHeader());
  return std::unique_ptr<RowReader>(std::move(reader));
}

}  // namespace baton::shell
