#include "txn/lock/retry_token.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <cstdint>
#include <utility>

#include "base/coding.h"
#include "base/error.h"
#include "base/units.h"

namespace baton {
namespace {

constexpr std::uint8_t kFormat = 2;
constexpr std::size_t kKeysAtFirst = 64;
constexpr std::size_t kKeyBytesTarget = 64 * kKiB;
// Beyond each target there may be one more key or range, of the longest kind.
constexpr std::size_t kTokenBytesMax = 512 * kKiB;

}  // namespace

std::string RetryToken::Encode() const {
  std::string bytes;
  PutFixed(bytes, kFormat);
  PutFixed<std::int64_t>(bytes, born.time_since_epoch().count());
  PutFixed(bytes, losses);
  PutVarint(bytes, ranges.size());
  for (const KeyRange& range : ranges) {
    PutString(bytes, range.start);
    PutString(bytes, range.end);
  }
  const std::size_t keys_start = bytes.size();
  absl::flat_hash_set<std::string_view> seen(std::min(keys.size(), kKeysAtFirst));
  for (const std::string& key : keys) {
    if (bytes.size() - keys_start >= kKeyBytesTarget) break;
    if (seen.insert(key).second) PutString(bytes, key);
  }
  return bytes;
}

Result<RetryToken> RetryToken::Decode(std::string_view bytes) {
  const auto forged = [] {
    return Error(Code::kInvalidArgument, "the retry token is not one that a server gave out");
  };
  Decoder decoder(bytes);
  if (bytes.size() > kTokenBytesMax || decoder.Fixed<std::uint8_t>() != kFormat) return forged();
  const auto born = decoder.Fixed<std::int64_t>();
  RetryToken token{.born = Instant(Instant::duration(born)),
                   .losses = decoder.Fixed<std::uint8_t>()};
  const std::uint64_t range_count = decoder.Varint();
  if (born < 0 || range_count > kRangesMax) return forged();
  while (token.ranges.size() < range_count) {
    KeyRange range{std::string(decoder.String()), std::string(decoder.String())};
    const bool in_order = token.ranges.empty() || !token.ranges.back().EndsAfter(range.start);
    if (range.empty() || !in_order) return forged();
    token.ranges.push_back(std::move(range));
  }
  const std::size_t keys_bytes = decoder.rest().size();
  token.keys.reserve(std::min(keys_bytes / 8, kKeysAtFirst));
  while (!decoder.done() && keys_bytes - decoder.rest().size() < kKeyBytesTarget) {
    token.keys.emplace_back(decoder.String());
  }
  if (!decoder.ok() || !decoder.done()) return forged();
  return token;
}

}  // namespace baton
