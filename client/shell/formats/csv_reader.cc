// CSV as people save it: finding the header and its separator, and reading the rows under it.

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/quote.h"
#include "client/shell/formats/codecs.h"
#include "client/shell/formats/csv_record.h"
#include "client/shell/formats/fields.h"
#include "client/shell/formats/row_reader.h"

namespace baton::shell {
namespace {

constexpr std::uint64_t kTitleLinesMax = 100;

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
      : lines_(std::move(lines)), options_(std::move(options)) {}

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
        if (HasColumn(Field::kExpiresAt)) continue;  // Joined exports: no time reads "expires_at".
        return Error(Code::kInvalidArgument,
                     "line {}: it repeats the header; remove it or, if it is a row, quote it anew",
                     start);
      }
      BATON_TRY(ReadRecord(start));
      if (FilledWidth(record_) == 0) continue;
      Result<Operation> put = ToPut(start);
      if (!put.ok()) return AtLine(start, put.status());
      return Row{*std::move(put), start};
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
  struct LineTally {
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
    record_ = CsvRecord(separator);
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
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      header_indented_ |= i > 0 && record_[i].indented;
      if (!columns_[i] || columns_[i] == Field::kKey || columns_[i] == Field::kValue) {
        fields_least_ = i + 1;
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

  Result<Operation> ToPut(std::uint64_t line) {
    if (FilledWidth(record_) > columns_.size()) {
      return Error(Code::kInvalidArgument,
                   "the row has {} fields and the header {}; put quotes around a field that has "
                   "{} in it",
                   FilledWidth(record_), columns_.size(), Quote(std::string{record_.separator()}));
    }
    if (record_.size() < fields_least_) {
      return Error(Code::kInvalidArgument, "the row has {} of the header's {} fields",
                   record_.size(), columns_.size());
    }
    Fields fields;
    bool spaced = false;
    for (std::size_t i = 0; i < std::min(record_.size(), columns_.size()); ++i) {
      if (!columns_[i]) continue;
      const CsvRecord::Cell cell = record_[i];
      const std::string_view bare = cell.quoted ? cell.text : Trimmed(cell.text);
      const bool keep = !options_.trim && !header_indented_ &&
                        (columns_[i] == Field::kKey || columns_[i] == Field::kValue);
      spaced |= keep && bare.size() != cell.text.size();
      fields[*columns_[i]] = keep ? cell.text : bare;
    }
    if (spaced) spaced_.Add(line);
    return fields.ToPut();
  }

  const std::unique_ptr<LineReader> lines_;
  const ReadOptions options_;
  CsvRecord record_{','};
  std::string header_;
  std::vector<std::optional<Field>> columns_;
  // A row may stop before our optional columns. If it is shorter still, any field may be the one
  // that is missing.
  std::size_t fields_least_ = 0;
  bool header_indented_ = false;  // As in "key, value": such spaces are layout, not data.
  LineTally title_;
  LineTally spaced_;
  IgnoredNames ignored_;
};

}  // namespace

Result<std::unique_ptr<RowReader>> ReadCsv(std::unique_ptr<LineReader> lines, ReadOptions options) {
  auto reader = std::make_unique<CsvReader>(std::move(lines), std::move(options));
  BATON_TRY(reader->FindHeader());
  return std::unique_ptr<RowReader>(std::move(reader));
}

}  // namespace baton::shell
