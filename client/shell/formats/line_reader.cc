#include "client/shell/formats/line_reader.h"

#include <simdjson.h>

#include "base/error.h"
#include "client/shell/formats/format.h"

namespace baton::shell {

Status AtLine(std::uint64_t line, const Status& cause) {
  return Error(cause.code(), "line {}: {}", line, cause.message());
}

Result<bool> LineReader::Next() {
  if (std::exchange(unread_, false)) return true;
  std::size_t length = 0;
  std::string_view rest;
  while (true) {
    rest = std::string_view(text_).substr(next_);
    while (length < rest.size() && rest[length] != '\n' && rest[length] != '\r') ++length;
    if (length > kLineBytesMax) {
      return Error(Code::kTooLarge, "line {}: it exceeds the limit of {}", number_ + 1,
                   FormatSize(kLineBytesMax));
    }
    const bool found = length < rest.size();
    if (found && (rest[length] == '\n' || length + 1 < rest.size())) break;  // A CR may await a LF.
    if (decoder_.invalid() && !found) {
      return Error(Code::kInvalidArgument, "line {}: it is not valid {}", number_ + 1,
                   decoder_.encoding());
    }
    if (decoder_.ended() || decoder_.invalid()) break;
    text_.erase(0, std::exchange(next_, 0));
    BATON_TRY(decoder_.ReadInto(text_));
  }
  if (rest.empty()) return false;

  line_ = rest.substr(0, length);
  ending_ = rest.substr(length, rest.substr(length).starts_with("\r\n") ? 2 : 1);
  next_ += line_.size() + ending_.size();
  if (++number_ == 1 && line_.starts_with(kByteOrderMark)) {
    line_.remove_prefix(kByteOrderMark.size());
  }
  if (!simdjson::validate_utf8(line_.data(), line_.size())) return NotText("it is not UTF-8");
  // A value may hold a zero byte, but no title, header or JSON object does.
  if (!line_.empty() && !std::exchange(past_first_text_, true) &&
      line_.find('\0') != std::string_view::npos) {
    return NotText("it has zero bytes");
  }
  return true;
}

Status LineReader::NotText(std::string_view cause) const {
  return Error(Code::kInvalidArgument,
               "line {}: {}; name the file's encoding, as in `encoding windows-1252`, `encoding "
               "utf-16le` or `encoding utf-16be`; if it is a workbook, save it as CSV, and if it "
               "is compressed, unpack it",
               number_, cause);
}

}  // namespace baton::shell
