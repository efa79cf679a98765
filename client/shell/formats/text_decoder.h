#pragma once

#include <iconv.h>

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "base/units.h"
#include "baton/status.h"

namespace baton::shell {

// Reads into the start of `buffer`, and returns how many bytes it read: 0 at the end of the file.
using ByteSource = std::function<Result<std::size_t>(std::span<char> buffer)>;

// Converts a file to UTF-8, a block at a time. A file that is in UTF-8 passes through unchecked.
//
// ICU recognizes the byte order mark, and iconv converts. ICU could convert too, but it gives some
// common names another meaning: its cp949 is not the Korean code page of Windows.
//
// Threads: one at a time.
class TextDecoder {
 public:
  // `encoding` is as in ReadOptions.
  TextDecoder(ByteSource source, std::string encoding)
      : source_(std::move(source)), encoding_(std::move(encoding)) {}

  // Reads the next block, and appends its text to `text`. Call it until ended() or invalid().
  Status ReadInto(std::string& text);

  bool ended() const { return ended_; }
  // Whether it has stopped at bytes that are not valid in encoding(). The text before them has been
  // appended, so the caller can tell which line they are on.
  bool invalid() const { return invalid_; }
  const std::string& encoding() const { return encoding_; }

 private:
  struct CloseConverter {
    void operator()(iconv_t converter) const { iconv_close(converter); }
  };

  Status OpenConverter();
  void ConvertInto(std::string& text);

  ByteSource source_;
  std::string encoding_;
  std::unique_ptr<std::remove_pointer_t<iconv_t>, CloseConverter> converter_;  // Null for UTF-8.
  bool started_ = false;
  bool ended_ = false;
  bool invalid_ = false;
  std::vector<char> block_ = std::vector<char>(64 * kKiB);
  std::string raw_;  // Read but not yet converted, such as the first half of a character.
};

}  // namespace baton::shell
