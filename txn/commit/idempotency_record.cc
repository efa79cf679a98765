#include "txn/commit/idempotency_record.h"

#include <algorithm>
#include <utility>

#include "base/coding.h"
#include "base/error.h"
#include "base/quote.h"
#include "txn/commit/versioned_puts.h"

namespace baton {
namespace {

// The byte after a record's fingerprint.
constexpr unsigned kOfTransaction = 1;
constexpr unsigned kHasTtl = 2;
constexpr unsigned kTtlIsOwn = 4;
constexpr unsigned kFingerprintIsGiven = 8;
constexpr unsigned kHasCallersResult = 16;

// A result's first byte.
constexpr unsigned kHasValue = 1;
constexpr unsigned kHasLifetime = 2;
constexpr unsigned kHasMetadata = 4;
constexpr unsigned kHasDelay = 8;
constexpr unsigned kHasParts = 16;  // A count, a scan's items, or what a nested one-shot gave.

// A lifetime or a delay is stored as the time after `origin`, so that it means the same on every
// clock.
void PutResult(std::string& out, const OperationResult& result, UnixMillis origin) {
  const auto& [created, writes, lease, delayed_until] = result.metadata;
  const bool has_metadata = writes != 0 || lease != 0;
  const bool has_parts =
      result.count != 0 || result.succeeded || !result.items.empty() || !result.results.empty();
  PutFixed<std::uint8_t>(
      out, (result.value ? kHasValue : 0) | (result.lifetime ? kHasLifetime : 0) |
               (has_metadata ? kHasMetadata : 0) | (delayed_until != 0 ? kHasDelay : 0) |
               (has_parts ? kHasParts : 0));
  if (result.value) PutString(out, *result.value);
  if (result.lifetime) PutVarint(out, result.lifetime.expires_at - origin);
  PutVarint(out, result.version + 1);  // So that kThisCommit takes one byte.
  PutString(out, result.key);
  if (has_metadata) {
    for (const std::uint64_t number : {created, writes, lease}) PutVarint(out, number);
  }
  if (delayed_until != 0) PutVarint(out, delayed_until - origin);
  if (!has_parts) return;
  PutVarint(out, result.count);
  PutVarint(out, result.items.size());
  for (const Item& item : result.items) {
    PutResult(out, {item.value, item.version, item.key, item.lifetime, item.metadata}, origin);
  }
  PutFixed<std::uint8_t>(out, result.succeeded);
  PutVarint(out, result.results.size());
  for (const OperationResult& nested : result.results) PutResult(out, nested, origin);
}

OperationResult TakeResult(Decoder& decoder, UnixMillis origin, int depth = 0) {
  OperationResult result;
  const unsigned has = decoder.Fixed<std::uint8_t>();
  if ((has & kHasValue) != 0) result.value = decoder.String();
  if ((has & kHasLifetime) != 0) {
    result.lifetime = {static_cast<UnixMillis>(decoder.Varint() + origin)};
  }
  result.version = decoder.Varint() - 1;
  result.key = decoder.String();
  if ((has & kHasMetadata) != 0) {
    result.metadata = {decoder.Varint(), decoder.Varint(), decoder.Varint()};
  }
  if ((has & kHasDelay) != 0) {
    result.metadata.delayed_until = static_cast<UnixMillis>(decoder.Varint() + origin);
  }
  if ((has & kHasParts) == 0 || depth > OneShot::kDepthMax) return result;
  result.count = decoder.Varint();
  for (std::uint64_t left = decoder.Varint(); left > 0 && decoder.ok(); --left) {
    OperationResult item = TakeResult(decoder, origin, depth + 1);
    result.items.push_back({std::move(item.key), std::move(item.value).value_or(""), item.version,
                            item.lifetime, item.metadata});
  }
  result.succeeded = decoder.Fixed<std::uint8_t>() != 0;
  for (std::uint64_t left = decoder.Varint(); left > 0 && decoder.ok(); --left) {
    result.results.push_back(TakeResult(decoder, origin, depth + 1));
  }
  return result;
}

void ReplaceThisCommit(std::vector<OperationResult>& results, Position version) {
  const auto replace = [version](auto& holding) {
    if (holding.version == kThisCommit) holding.version = version;
    if (holding.metadata.created == kThisCommit) holding.metadata.created = version;
  };
  for (OperationResult& result : results) {
    replace(result);
    ResolveVersionedKey(result.key, version);
    std::ranges::for_each(result.items, replace);
    ReplaceThisCommit(result.results, version);
  }
}

Result<OneShotResult> TakeAnswer(Decoder& decoder, Position version, UnixMillis origin) {
  const auto code = static_cast<Code>(decoder.Fixed<std::uint8_t>());
  if (code == Code::kOk) {
    OneShotResult result{decoder.Fixed<std::uint8_t>() != 0, {.replayed = true}};
    while (!decoder.done()) result.results.push_back(TakeResult(decoder, origin));
    SetCommitVersion(result, version);
    return result;
  }
  const std::string message(decoder.String());
  OperationResult subject = TakeResult(decoder, origin);
  FailureDetails details;
  if (!subject.key.empty()) details.keys.push_back(std::move(subject.key));
  if (subject.value) {
    details.current =
        Entry{*std::move(subject.value), subject.version, subject.lifetime, subject.metadata};
  }
  return Status(code, message, std::move(details));
}

}  // namespace

// The id follows the name of the principal that used it, which is empty for an anonymous one.
std::string IdempotencyKey(std::string_view principal, std::string_view id) {
  std::string key;
  PutString(key, principal);
  return key.append(id);
}

std::string_view IdOfIdempotencyKey(std::string_view key) {
  Decoder decoder(key);
  decoder.String();
  return decoder.rest();
}

std::unique_ptr<Version> EncodeIdempotencyRecord(const IdempotencyRecord& record,
                                                 IdempotencyTtl ttl, const Clock& clock) {
  const UnixMillis now = clock.SteadyTime();
  const Status& status = record.answer.status();
  const bool has_result = status.ok() && record.answer->commit.result;
  std::string bytes;
  PutFixed(bytes, record.fingerprint);
  PutFixed<std::uint8_t>(bytes, (record.of_transaction ? kOfTransaction : 0) | kHasTtl |
                                    (ttl.is_own ? kTtlIsOwn : 0) |
                                    (record.fingerprint_is_given ? kFingerprintIsGiven : 0) |
                                    (has_result ? kHasCallersResult : 0));
  PutVarint(bytes, ttl.length.count());
  if (has_result) PutString(bytes, *record.answer->commit.result);
  PutFixed(bytes, static_cast<std::uint8_t>(status.code()));
  if (status.ok()) {
    PutFixed<std::uint8_t>(bytes, record.answer->succeeded);
    for (const OperationResult& result : record.answer->results) PutResult(bytes, result, now);
  } else {
    PutString(bytes, status.message());
    const FailureDetails& details = status.details();
    OperationResult subject;
    if (details.current) {
      subject = {details.current->value,
                 details.current->version,
                 {},
                 details.current->lifetime,
                 details.current->metadata};
    }
    if (!details.keys.empty()) subject.key = details.keys.front();
    PutResult(bytes, subject, now);
  }
  return Version::Make(bytes, now + ttl.length.count());
}

IdempotencyRecord DecodeIdempotencyRecord(const StoredIdempotencyRecord& stored) {
  Decoder decoder(stored.value);
  const auto fingerprint = decoder.Fixed<std::uint64_t>();
  const unsigned flags = decoder.Fixed<std::uint8_t>();
  const auto origin =
      static_cast<UnixMillis>((flags & kHasTtl) == 0 ? 0 : stored.expires_at - decoder.Varint());
  std::optional<std::string> result;
  if ((flags & kHasCallersResult) != 0) result = decoder.String();
  IdempotencyRecord record{fingerprint, (flags & kFingerprintIsGiven) != 0,
                           (flags & kOfTransaction) != 0,
                           TakeAnswer(decoder, stored.commit, origin)};
  if (record.answer.ok()) record.answer->commit.result = std::move(result);
  if (!decoder.ok()) record.answer = Error(Code::kCorruption, "the stored answer is malformed");
  return record;
}

std::optional<IdempotencyTtl> TtlOfIdempotencyRecord(std::string_view value) {
  Decoder decoder(value);
  decoder.Fixed<std::uint64_t>();
  const unsigned flags = decoder.Fixed<std::uint8_t>();
  if ((flags & kHasTtl) == 0) return std::nullopt;
  const std::chrono::milliseconds length(std::min<std::uint64_t>(decoder.Varint(), INT64_MAX));
  return IdempotencyTtl{length, (flags & kTtlIsOwn) != 0};
}

void SetCommitVersion(OneShotResult& result, Position version) {
  result.commit.version = version;
  ReplaceThisCommit(result.results, version);
}

Status IdUsedForAnotherRequest(std::string_view id) {
  return Error(Code::kInvalidArgument, "idempotency id {} was already used for a different request",
               QuoteBriefly(id));
}

}  // namespace baton
