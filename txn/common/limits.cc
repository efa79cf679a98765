#include "txn/common/limits.h"

#include <algorithm>

#include "base/error.h"

namespace baton {
namespace {

[[gnu::cold]] Status TooLarge(std::string_view what, std::uint64_t bytes, std::uint64_t limit) {
  return Error(Code::kTooLarge, "{} of {} bytes exceeds the limit of {}", what, bytes,
               FormatSize(limit));
}

Status CheckSize(std::string_view what, std::uint64_t bytes, std::uint64_t limit) {
  return bytes <= limit ? Status() : TooLarge(what, bytes, limit);
}

}  // namespace

Status Limits::CheckKeyToStore(std::string_view key) const {
  if (key.empty()) return Error(Code::kInvalidArgument, "a key cannot be empty");
  return CheckSize("key", key.size(), key_bytes);
}

Status Limits::CheckValue(std::string_view value) const {
  return CheckSize("value", value.size(), value_bytes);
}

Status Limits::CheckRange(const KeyRange& range) const {
  // A scan resumes one byte beyond a key.
  const std::size_t longest = std::max(range.start.size(), range.end.size());
  if (longest == 0 || MayBeStored(longest - 1)) return {};
  return CheckSize("range bound", longest, key_bytes);
}

Status Limits::CheckOperation(const Operation& operation) const {
  if (operation.has_range()) return CheckRange(operation.range);
  // With a suffix, the whole key is checked once it is known.
  if (operation.append_version) {
    if (operation.if_absent || operation.if_version || operation.suffix_from ||
        operation.keep_value || operation.keep_lifetime) {
      return Error(Code::kInvalidArgument,
                   "a put that appends the version makes a new key, so it takes no condition, no "
                   "other suffix, and nothing to keep");
    }
  } else if (!operation.suffix_from) {
    BATON_TRY(Stores(operation) ? CheckKeyToStore(operation.key) : CheckKey(operation.key));
  }
  if (operation.if_absent && operation.if_version) {
    return Error(Code::kInvalidArgument, "a write cannot require both absence and a version");
  }
  if (const auto& [min, max] = operation.bounds; min && max && *min > *max) {
    return Error(Code::kInvalidArgument, "min {} is greater than max {}", *min, *max);
  }
  if (operation.ttl.count() != 0 && operation.expires_at != 0) {
    return Error(Code::kInvalidArgument, "a lifetime is either a duration or a time, not both");
  }
  if (operation.lease != 0 && (operation.ttl.count() != 0 || operation.expires_at != 0)) {
    return Error(Code::kInvalidArgument, "a key has either a lease or a lifetime of its own");
  }
  if (operation.keep_value && !operation.value.empty()) {
    return Error(Code::kInvalidArgument, "a put that keeps the key's value cannot give one");
  }
  if (operation.keep_lifetime &&
      (operation.lease != 0 || operation.ttl.count() != 0 || operation.expires_at != 0)) {
    return Error(Code::kInvalidArgument, "a put that keeps the key's lifetime cannot give one");
  }
  if (operation.delay.count() < 0 || operation.delay > kDurationMax) {
    return Error(Code::kOutOfRange, "a delay must last at most {}", FormatDuration(kDurationMax));
  }
  constexpr UnixMillis kEndOf9999 = 253'402'300'799'999;
  if (operation.ttl.count() < 0 || operation.ttl > kDurationMax || operation.expires_at < 0 ||
      operation.expires_at > kEndOf9999) {
    return Error(Code::kOutOfRange, "a lifetime must last at most {}, or end between 1970 and 9999",
                 FormatDuration(kDurationMax));
  }
  return CheckValue(operation.value);
}

Status Limits::CheckIdempotency(std::string_view id, const IdempotencyOptions& options) const {
  if (id.empty() && options != IdempotencyOptions()) {
    return Error(Code::kInvalidArgument,
                 "a fingerprint, or a lifetime for an id, needs an idempotency id");
  }
  // Not OUT_OF_RANGE, which tells a client in doubt that the id has been looked up.
  if (options.ttl.count() < 0 || options.ttl > longest_idempotency_ttl()) {
    return Error(Code::kTooLarge, "an idempotency id may last at most {} (max-idempotency-ttl)",
                 FormatDuration(longest_idempotency_ttl()));
  }
  return CheckSize("idempotency id", id.size(), idempotency_id_bytes);
}

Status Limits::CheckResult(bool has_id, std::string_view result) const {
  if (has_id) return CheckSize("result", result.size(), kResultBytesMax);
  return Error(Code::kInvalidArgument, "a result needs an idempotency id to be stored with");
}

Status Limits::TooMuch(std::uint64_t keys, std::uint64_t bytes) const {
  if (keys > transaction_keys) {
    return Error(Code::kTooLarge, "transaction exceeds the limit of {} keys", transaction_keys);
  }
  return TooLarge("transaction", bytes, transaction_bytes);
}

Status ReplyTooLarge(std::uint64_t bytes_max) {
  return Error(Code::kTooLarge, "the reply to this request would exceed the limit of {}",
               FormatSize(bytes_max));
}

}  // namespace baton
