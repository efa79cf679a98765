#include "client/shell/formats/format.h"

#include "client/shell/words.h"

namespace baton::shell {

std::optional<Format> FormatOfPath(std::string_view path) {
  const std::size_t dot = path.rfind('.');
  if (dot == std::string_view::npos) return std::nullopt;
  const std::string_view extension = path.substr(dot + 1);
  if (IsKeyword(extension, "csv")) return Format::kCsv;
  if (IsKeyword(extension, "tsv")) return Format::kTsv;
  if (IsKeyword(extension, "jsonl") || IsKeyword(extension, "ndjson")) return Format::kJsonLines;
  return std::nullopt;
}

}  // namespace baton::shell
