#include "client/shell/formats/row_reader.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/quote.h"
#include "client/shell/formats/codecs.h"

namespace baton::shell {
namespace {

// Leaves `lines` before the first that is not blank.
Result<bool> LooksLikeJson(LineReader& lines) {
  while (true) {
    const Result<bool> more = lines.Next();
    BATON_TRY(more);
    if (!*more) return true;  // An export of no keys.
    const std::string_view line = Trimmed(lines.line());
    if (line.empty()) continue;
    lines.Unread();
    return line.starts_with('{') || line == "[" || line == "[]" || line.starts_with("[{");
  }
}

}  // namespace

Result<std::unique_ptr<RowReader>> RowReader::Open(ByteSource source, const ReadOptions& options) {
  auto lines = std::make_unique<LineReader>(TextDecoder(std::move(source), options.encoding));
  const Result<bool> json =
      options.format ? Result<bool>(options.format == Format::kJsonLines) : LooksLikeJson(*lines);
  BATON_TRY(json);
  if (*json) return ReadJsonLines(std::move(lines), options);
  return ReadCsv(std::move(lines), options);
}

void IgnoredNames::Add(std::string_view name) {
  constexpr std::size_t kNamesMax = 8;
  if (more_ || std::ranges::find(names_, name) != names_.end()) return;
  more_ = names_.size() == kNamesMax;
  if (!more_) names_.emplace_back(name);
}

void IgnoredNames::AppendNote(std::string_view noun, std::vector<std::string>& notes) const {
  if (names_.empty()) return;
  std::string list;
  for (const std::string& name : names_) list += (list.empty() ? "" : ", ") + QuoteBriefly(name);
  notes.push_back(fmt::format("ignored the {}{} {}{}", noun, names_.size() == 1 ? "" : "s", list,
                              more_ ? " and more" : ""));
}

}  // namespace baton::shell
