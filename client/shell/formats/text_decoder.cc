#include "client/shell/formats/text_decoder.h"

#include <unicode/ucnv.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdint>
#include <string_view>

#include "base/error.h"
#include "base/quote.h"

namespace baton::shell {
namespace {

constexpr std::size_t kByteOrderMarkBytesMax = 4;

}  // namespace

Status TextDecoder::ReadInto(std::string& text) {
  do {
    const Result<std::size_t> read = source_(block_);
    BATON_TRY(read);
    raw_.append(block_.data(), *read);
    ended_ = *read == 0;
  } while (!started_ && !ended_ && raw_.size() < kByteOrderMarkBytesMax);
  if (!std::exchange(started_, true)) BATON_TRY(OpenConverter());
  if (converter_) {
    ConvertInto(text);
  } else {
    text += raw_;
    raw_.clear();
  }
  return {};
}

Status TextDecoder::OpenConverter() {
  UErrorCode error = U_ZERO_ERROR;
  const auto bytes = static_cast<std::int32_t>(std::min(raw_.size(), kByteOrderMarkBytesMax));
  const char* const marked = ucnv_detectUnicodeSignature(raw_.data(), bytes, nullptr, &error);
  // UTF-7's mark is plain ASCII, with which any text may begin.
  if (marked != nullptr && std::string_view(marked) != "UTF-7") encoding_ = marked;
  if (encoding_ == "UTF-8") return {};
  auto* const converter = iconv_open("UTF-8", encoding_.c_str());
  if (reinterpret_cast<std::intptr_t>(converter) == -1) {
    return Error(Code::kInvalidArgument, "{}the encoding {} is unknown; `iconv -l` lists them",
                 marked != nullptr ? "line 1: " : "", QuoteBriefly(encoding_));
  }
  converter_.reset(converter);
  return {};
}

void TextDecoder::ConvertInto(std::string& text) {
  char* in = raw_.data();
  std::size_t in_left = raw_.size();
  int error = 0;
  do {
    std::array<char, 4 * kKiB> piece;
    char* out = piece.data();
    std::size_t out_left = piece.size();
    // A null input flushes the converter, which may be holding a letter in case an accent follows.
    char** const input = ended_ && in_left == 0 ? nullptr : &in;
    error = iconv(converter_.get(), input, &in_left, &out, &out_left) == SIZE_MAX ? errno : 0;
    text.append(piece.data(), out);
  } while (error == E2BIG);
  raw_.erase(0, raw_.size() - in_left);
  invalid_ = error == EILSEQ || (ended_ && !raw_.empty());
}

}  // namespace baton::shell
