#include "txn/retry_token.h"

#include <cstdint>
#include <set>

#include "base/coding.h"
#include "base/error.h"
#include "base/units.h"

namespace baton {
namespace {

constexpr std::uint8_t kFormat = 1;
constexpr std::size_t kBytesTarget = 64 * kKiB;

}  // namespace

std::string RetryToken::Encode() const {
  std::string bytes;
  PutFixed(bytes, kFormat);
  PutFixed<std::int64_t>(bytes, born.time_since_epoch().count());
  std::set<std::string_view> seen;
  for (const std::string& key : keys) {
    if (bytes.size() >= kBytesTarget) break;
    if (seen.insert(key).second) PutString(bytes, key);
  }
  return bytes;
}

Result<RetryToken> RetryToken::Decode(std::string_view bytes) {
  Decoder decoder(bytes);
  const auto format = decoder.Fixed<std::uint8_t>();
  const auto born = decoder.Fixed<std::int64_t>();
  RetryToken token{Instant(Instant::duration(born))};
  while (!decoder.done() && bytes.size() <= 2 * kBytesTarget) {
    token.keys.emplace_back(decoder.String());
  }
  if (!decoder.ok() || !decoder.done() || format != kFormat || born < 0) {
    return Error(Code::kInvalidArgument, "the retry token is not one that a server gave out");
  }
  return token;
}

}  // namespace baton
