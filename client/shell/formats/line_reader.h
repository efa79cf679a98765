#pragma once

#include <iconv.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "base/units.h"
#include "baton/status.h"

namespace baton::shell {

// Fills the start of a buffer, and says how much. 0 is the end.
using ByteSource = std::function<Result<std::size_t>(std::span<char> buffer)>;

// Turns a file's bytes into lines of valid UTF-8, in the memory of the longest. Lines end with LF,
// CRLF or CR.
//
// Threads: one at a time.
class LineReader {
 public:
  // Room for the largest key and value that a server can be set to take, even if JSON spends six
  // bytes on escaping each of theirs.
  static constexpr std::size_t kLineBytesMax = 48 * kMiB;

  // `encoding` is as in ReadOptions.
  LineReader(ByteSource source, std::string encoding)
      : source_(std::move(source)), encoding_(std::move(encoding)) {}

  // Moves to the next line. False at the end.
  Result<bool> Next();
  // Makes the next call of Next stay on this line.
  void Unread() { unread_ = true; }

  // Both last until Next. The line is without its ending.
  std::string_view line() const { return line_; }
  std::string_view ending() const { return ending_; }
  std::uint64_t number() const { return number_; }

 private:
  struct CloseConverter {
    void operator()(iconv_t converter) const { iconv_close(converter); }
  };

  Status Fill();
  Status ChooseEncoding();
  void Decode();

  ByteSource source_;
  std::string encoding_;
  std::unique_ptr<std::remove_pointer_t<iconv_t>, CloseConverter> converter_;  // Null for UTF-8.
  bool started_ = false;
  bool ended_ = false;
  bool undecodable_ = false;  // Reported once the lines before it are used up.
  std::vector<char> buffer_ = std::vector<char>(64 * kKiB);
  std::string raw_;   // Read, and not yet decoded.
  std::string text_;  // Decoded. The next line starts at `next_`.
  std::size_t next_ = 0;

  std::string_view line_;
  std::string_view ending_;
  std::uint64_t number_ = 0;
  bool unread_ = false;
};

// `cause`, with the line named before its message.
Status AtLine(std::uint64_t line, const Status& cause);

}  // namespace baton::shell
