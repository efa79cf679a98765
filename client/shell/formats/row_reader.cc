#include "client/shell/formats/row_reader.h"

#include <utility>

#include "base/error.h"
#include "client/shell/formats/codecs.h"

namespace baton::shell {
namespace {

// Judges by the first line that is not blank, and leaves that line to be read again.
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

}  // namespace baton::shell
