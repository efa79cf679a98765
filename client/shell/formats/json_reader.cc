// JSON Lines: one object a line.

#include <simdjson.h>

#include <utility>

#include "base/error.h"
#include "base/quote.h"
#include "client/shell/formats/codecs.h"
#include "client/shell/formats/fields.h"
#include "client/shell/formats/ignored_names.h"
#include "client/shell/formats/row_reader.h"

namespace baton::shell {
namespace {

Status WhyNotAnObject(std::string_view line, simdjson::error_code error) {
  std::string_view cause = "it is not valid JSON";
  if (line.starts_with('[')) {
    cause = "it starts an array, and not an object; `jq -c '.[]'` makes JSON Lines of an array";
  } else if (line == "{") {
    cause = "an object must be on one line; `jq -c .` makes it so";
  } else if (!line.starts_with('{')) {
    cause = "it is not a JSON object";
  } else if (line.ends_with(',') || Trimmed(line.substr(0, line.size() - 1)).ends_with(',')) {
    cause = "it has a comma with nothing after it";
  } else if (!line.ends_with('}')) {
    cause = "it does not end with }, so it may be cut short";
  } else if (error == simdjson::STRING_ERROR) {
    cause = "a string has a bad escape or half of a surrogate pair";
  } else if (error == simdjson::UNESCAPED_CHARS) {
    cause = "a string has a tab or other control character that is not escaped";
  } else if (error == simdjson::NUMBER_ERROR) {
    cause = "a number is malformed";
  }
  return Error(Code::kInvalidArgument, "{}: {}", cause, QuoteBriefly(line));
}

// Cuts each run of digits outside strings to two. simdjson refuses a number that fits neither 64
// bits nor a double, but we store numbers as they are written, and only need their syntax checked.
// Two digits are enough for that: they still show a leading zero.
std::string WithShortNumbers(std::string_view line) {
  std::string text;
  bool in_string = false;
  bool escaped = false;
  std::size_t digits = 0;
  for (const char c : line) {
    if (c == '"' && !escaped) in_string = !in_string;
    escaped = c == '\\' && !escaped;
    digits = !in_string && c >= '0' && c <= '9' ? digits + 1 : 0;
    if (digits <= 2) text += c;
  }
  return text;
}

class JsonReader final : public RowReader {
 public:
  JsonReader(std::unique_ptr<LineReader> lines, ReadOptions options)
      : lines_(std::move(lines)), options_(std::move(options)) {}

  Result<std::optional<Row>> Next() override {
    std::string_view line;
    while (line.empty()) {
      const Result<bool> more = lines_->Next();
      BATON_TRY(more);
      if (!*more) return std::nullopt;
      line = lines_->line();
      // Files that were joined with `cat` have a byte order mark at the start of each.
      if (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
      line = Trimmed(line);
    }
    Result<Row> row = ParseObject(line);
    if (!row.ok()) return AtLine(lines_->number(), row.status());
    return *std::move(row);
  }

  std::vector<std::string> Notes() const override {
    std::vector<std::string> notes;
    ignored_.AppendNote("field", notes);
    return notes;
  }

 private:
  Result<Row> ParseObject(std::string_view line) {
    padded_.assign(line).append(simdjson::SIMDJSON_PADDING, ' ');
    simdjson::dom::object object;
    auto error = parser_.parse(padded_.data(), line.size(), false).get(object);
    if (error != simdjson::SUCCESS) error = parser_.parse(WithShortNumbers(line)).get(object);
    if (error != simdjson::SUCCESS) return WhyNotAnObject(line, error);

    Fields fields;
    std::size_t index = 0;
    for (auto member = object.begin(); member != object.end(); ++member, ++index) {
      const auto field = FindField(member.key(), options_.key_column, options_.value_column);
      if (!field) ignored_.Add(member.key());
      if (!field || member.value().is_null()) continue;
      if (fields[*field]) return Error(Code::kInvalidArgument, "{} is given twice", NameOf(*field));
      std::string_view text;
      if (member.value().get(text) != simdjson::SUCCESS) {
        if (*field != Field::kValue && !member.value().is_number()) {
          return Error(Code::kInvalidArgument, "{} must be a string", NameOf(*field));
        }
        const Result<std::string_view> written = AsWritten(line.size(), index);
        BATON_TRY(written);
        text = *written;
      }
      fields[*field] = text;
    }
    return fields.ToRow(lines_->number());
  }

  // The text of a member that is not a string. Printing it anew could change it: 1.10 to 1.1.
  Result<std::string_view> AsWritten(std::size_t line_bytes, std::size_t index) {
    auto document = rereader_.iterate(padded_.data(), line_bytes, padded_.size());
    for (auto member : document.get_object()) {
      if (index-- != 0) continue;
      std::string_view text;
      if (simdjson::to_json_string(member.value()).get(text) != simdjson::SUCCESS) break;
      return Trimmed(text);
    }
    return Error(Code::kInvalidArgument, "it is not valid JSON");
  }

  const std::unique_ptr<LineReader> lines_;
  const ReadOptions options_;
  std::string padded_;  // The line, followed by the padding that simdjson needs.
  simdjson::dom::parser parser_;
  simdjson::ondemand::parser rereader_;
  IgnoredNames ignored_;
};

}  // namespace

std::unique_ptr<RowReader> ReadJsonLines(std::unique_ptr<LineReader> lines, ReadOptions options) {
  return std::make_unique<JsonReader>(std::move(lines), std::move(options));
}

}  // namespace baton::shell
