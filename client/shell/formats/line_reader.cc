#include "client/shell/formats/line_reader.h"

#include <simdjson.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <utility>

#include "base/error.h"
#include "base/quote.h"
#include "client/shell/formats/format.h"

namespace baton::shell {
namespace {

using namespace std::string_view_literals;

constexpr std::size_t kSignatureBytes = 4;

struct Signature {
  std::string_view start;
  std::string_view meaning;
};

constexpr auto kMarkedEncodings = std::to_array<Signature>({{"\xff\xfe\0\0"sv, "UTF-32LE"},
                                                            {"\0\0\xfe\xff"sv, "UTF-32BE"},
                                                            {"\xff\xfe", "UTF-16LE"},
                                                            {"\xfe\xff", "UTF-16BE"},
                                                            {kByteOrderMark, ""}});

constexpr auto kOtherFiles = std::to_array<Signature>({
    {"PK\x03\x04", "a workbook or a zip archive; save it as CSV"},
    {"\xd0\xcf\x11\xe0", "a workbook; save it as CSV"},
    {"\x1f\x8b", "compressed; use: gunzip -c FILE | baton import -"},
    {"\x28\xb5\x2f\xfd", "compressed; use: zstd -dc FILE | baton import -"},
});

}  // namespace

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
    if (undecodable_ && !found) {
      return Error(Code::kInvalidArgument, "line {}: it is not valid {}", number_ + 1, encoding_);
    }
    if (ended_ || undecodable_) break;
    BATON_TRY(Fill());
  }
  if (rest.empty()) return false;

  line_ = rest.substr(0, length);
  ending_ = rest.substr(length, rest.substr(length).starts_with("\r\n") ? 2 : 1);
  next_ += line_.size() + ending_.size();
  if (++number_ == 1 && line_.starts_with(kByteOrderMark)) {
    line_.remove_prefix(kByteOrderMark.size());
  }
  if (simdjson::validate_utf8(line_.data(), line_.size())) return true;
  return Error(Code::kInvalidArgument,
               "line {}: it is not UTF-8; save the file as UTF-8, or say what it is, as in "
               "`encoding windows-1252`",
               number_);
}

Status LineReader::Fill() {
  text_.erase(0, std::exchange(next_, 0));
  do {
    const Result<std::size_t> read = source_(buffer_);
    BATON_TRY(read);
    raw_.append(buffer_.data(), *read);
    ended_ = *read == 0;
  } while (!started_ && !ended_ && raw_.size() < kSignatureBytes);
  if (!std::exchange(started_, true)) BATON_TRY(ChooseEncoding());
  Decode();
  return {};
}

Status LineReader::ChooseEncoding() {
  const auto starts_so = [this](const Signature& one) { return raw_.starts_with(one.start); };
  if (const auto* other = std::ranges::find_if(kOtherFiles, starts_so);
      other != kOtherFiles.end()) {
    return Error(Code::kInvalidArgument, "the file is {}", other->meaning);
  }
  if (const auto* marked = std::ranges::find_if(kMarkedEncodings, starts_so);
      marked != kMarkedEncodings.end()) {
    encoding_ = marked->meaning;
  } else if (encoding_.empty() && raw_.find('\0') < 2) {
    return Error(Code::kInvalidArgument,
                 "line 1: it has zero bytes; if it is UTF-16, add `encoding utf-16{}`",
                 raw_.front() == '\0' ? "be" : "le");
  }
  if (encoding_.empty()) return {};
  auto* const converter = iconv_open("UTF-8", encoding_.c_str());
  if (reinterpret_cast<std::intptr_t>(converter) == -1) {
    return Error(Code::kInvalidArgument, "the encoding {} is unknown; `iconv -l` lists them",
                 QuoteBriefly(encoding_));
  }
  converter_.reset(converter);
  return {};
}

void LineReader::Decode() {
  if (!converter_) {
    text_ += raw_;
    raw_.clear();
    return;
  }
  char* in = raw_.data();
  std::size_t in_left = raw_.size();
  int error = 0;
  do {
    std::array<char, 4 * kKiB> piece;
    char* out = piece.data();
    std::size_t out_left = piece.size();
    // At the end, a converter may still hold a letter that an accent could have followed.
    char** const input = ended_ && in_left == 0 ? nullptr : &in;
    error = iconv(converter_.get(), input, &in_left, &out, &out_left) == SIZE_MAX ? errno : 0;
    text_.append(piece.data(), out);
  } while (error == E2BIG);
  raw_.erase(0, raw_.size() - in_left);
  undecodable_ = error == EILSEQ || (ended_ && !raw_.empty());
}

}  // namespace baton::shell
