#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "base/units.h"
#include "baton/status.h"
#include "client/shell/formats/text_decoder.h"

namespace baton::shell {

// Splits a file into lines of valid UTF-8, which end with LF, CRLF or CR. Its memory grows with the
// longest line, and not with the file.
//
// Threads: one at a time.
class LineReader {
 public:
  // Room for the largest key and value that a server can be set to take, even if JSON spends six
  // bytes on escaping each of their bytes.
  static constexpr std::size_t kLineBytesMax = 48 * kMiB;

  explicit LineReader(TextDecoder decoder) : decoder_(std::move(decoder)) {}

  // Moves to the next line. Returns false at the end of the file.
  Result<bool> Next();
  // Makes the next call of Next stay on this line.
  void Unread() { unread_ = true; }

  // Both views are valid until the next call of Next. The line does not include its ending.
  std::string_view line() const { return line_; }
  std::string_view ending() const { return ending_; }
  std::uint64_t number() const { return number_; }

 private:
  Status NotText(std::string_view cause) const;

  TextDecoder decoder_;
  std::string text_;  // The next line starts at `next_`.
  std::size_t next_ = 0;

  std::string_view line_;
  std::string_view ending_;
  std::uint64_t number_ = 0;
  bool unread_ = false;
  bool past_first_text_ = false;  // A line that is not empty has been read.
};

// `cause`, with the line named before its message.
Status AtLine(std::uint64_t line, const Status& cause);

}  // namespace baton::shell
