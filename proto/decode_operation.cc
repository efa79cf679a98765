// The requests that can also be steps of a one-shot, and their parts.

#include "proto/decode_parts.h"

namespace baton::wire {
namespace {

Status SetLocking(Locking& locking, std::uint64_t number) {
  return SetEnum(locking, number, v1::Locking_MAX, "locking mode");
}

// An empty bound is what an unset variable gives, so it must not widen a deletion.
Status CheckClear(const SentRange& range, bool all) {
  const bool bounded = range.keys() != KeyRange();
  if (all) {
    if (!bounded) return {};
    return Error(Code::kInvalidArgument, "a clear takes either bounds or `all`, and not both");
  }
  if (!bounded) {
    return Error(Code::kInvalidArgument,
                 "the clear has no bound; to delete every key, set `all` in the request");
  }
  if (range.end != "" && range.prefix != "") return {};
  return Error(Code::kInvalidArgument, "the clear's `{}` is empty; for no bound, leave it unset",
               range.end == "" ? "end" : "prefix");
}

}  // namespace

Status ReadIdempotency(std::string_view body, IdempotencyOptions& options) {
  using M = v1::IdempotencyOptions;
  std::uint64_t ttl = 0;
  BATON_TRY(ReadAs<M>(body, [&](const Field& field) {
    if (field.tag == BytesTag(M::kFingerprintFieldNumber)) options.fingerprint = field.bytes;
    if (field.tag == NumberTag(M::kTtlMsFieldNumber)) ttl = field.number;
  }));
  return SetDuration(options.ttl, ttl);
}

Status ReadWhen(const Submessage& body, std::optional<When>& when) {
  using M = v1::When;
  if (body.field() == 0) return {};
  Field point;
  BATON_TRY(ReadAs<M>(body.bytes(), [&](const Field& field) {
    if (field.tag == NumberTag(field.field()) && field.field() <= M::kAgoMs) point = field;
  }));
  switch (point.field()) {
    case M::kVersion:
      when = When::Version(point.number);
      return {};
    case M::kTimeMs:
      when = When::Time(point.int64());
      return {};
    case M::kAgoMs:
      return SetDuration(when.emplace(When::Ago({})).ago, point.number);
    default:
      return Error(Code::kInvalidArgument, "a point in the past needs a version or a time");
  }
}

Status ReadGet(std::string_view body, Get& get) {
  using M = v1::GetRequest;
  std::uint64_t locking = 0;
  Submessage at;
  BATON_TRY(ReadAs<M>(body, [&](const Field& field) {
    if (field.tag == BytesTag(M::kKeyFieldNumber)) get.key = field.bytes;
    if (field.tag == NumberTag(M::kLockingFieldNumber)) locking = field.number;
    if (field.tag == NumberTag(M::kStaleFieldNumber)) get.stale = field.number != 0;
    if (field.tag == BytesTag(M::kAtFieldNumber)) at.Add(field);
  }));
  BATON_TRY(ReadWhen(at, get.at));
  return SetLocking(get.locking, locking);
}

Status ReadPut(std::string_view body, Operation& put, SentId& id) {
  using M = v1::PutRequest;
  put.kind = Operation::Kind::kPut;
  std::uint64_t ttl = 0;
  std::uint64_t delay = 0;
  BATON_TRY(ReadAs<M>(body, [&](const Field& field) {
    if (field.tag == BytesTag(M::kKeyFieldNumber)) put.key = field.bytes;
    if (field.tag == BytesTag(M::kValueFieldNumber)) put.value = field.bytes;
    if (field.tag == NumberTag(M::kIfAbsentFieldNumber)) put.if_absent = field.number != 0;
    if (field.tag == NumberTag(M::kIfVersionFieldNumber)) put.if_version = field.number;
    id.Note<M>(field);
    if (field.tag == NumberTag(M::kSuffixFromFieldNumber)) put.suffix_from = field.number;
    if (field.tag == NumberTag(M::kTtlMsFieldNumber)) ttl = field.number;
    if (field.tag == NumberTag(M::kExpiresAtMsFieldNumber)) put.expires_at = field.int64();
    if (field.tag == NumberTag(M::kLeaseFieldNumber)) put.lease = field.number;
    if (field.tag == NumberTag(M::kDelayMsFieldNumber)) delay = field.number;
    if (field.tag == NumberTag(M::kKeepValueFieldNumber)) put.keep_value = field.number != 0;
    if (field.tag == NumberTag(M::kKeepLifetimeFieldNumber)) put.keep_lifetime = field.number != 0;
    if (field.tag == NumberTag(M::kAppendVersionFieldNumber)) {
      put.append_version = field.number != 0;
    }
  }));
  BATON_TRY(SetDuration(put.delay, delay));
  return SetDuration(put.ttl, ttl);
}

Status ReadDelete(std::string_view body, Operation& deletion, SentId& id) {
  using M = v1::DeleteRequest;
  deletion.kind = Operation::Kind::kDelete;
  return ReadAs<M>(body, [&](const Field& field) {
    if (field.tag == BytesTag(M::kKeyFieldNumber)) deletion.key = field.bytes;
    if (field.tag == NumberTag(M::kIfVersionFieldNumber)) deletion.if_version = field.number;
    id.Note<M>(field);
  });
}

Status ReadAdd(std::string_view body, Operation& add, SentId& id) {
  using M = v1::AddRequest;
  add.kind = Operation::Kind::kAdd;
  std::uint64_t ttl = 0;
  BATON_TRY(ReadAs<M>(body, [&](const Field& field) {
    if (field.tag == BytesTag(M::kKeyFieldNumber)) add.key = field.bytes;
    if (field.tag == NumberTag(M::kDeltaFieldNumber)) add.delta = field.sint64();
    if (field.tag == NumberTag(M::kMinFieldNumber)) add.bounds.min = field.sint64();
    if (field.tag == NumberTag(M::kMaxFieldNumber)) add.bounds.max = field.sint64();
    id.Note<M>(field);
    if (field.tag == NumberTag(M::kTtlMsFieldNumber)) ttl = field.number;
  }));
  return SetDuration(add.ttl, ttl);
}

Status ReadExpire(std::string_view body, Operation& expiry, SentId& id) {
  using M = v1::ExpireRequest;
  expiry.kind = Operation::Kind::kExpire;
  std::uint64_t ttl = 0;
  bool never = false;
  BATON_TRY(ReadAs<M>(body, [&](const Field& field) {
    if (field.tag == BytesTag(M::kKeyFieldNumber)) expiry.key = field.bytes;
    if (field.tag == NumberTag(M::kTtlMsFieldNumber)) ttl = field.number;
    if (field.tag == NumberTag(M::kNeverFieldNumber)) never = field.number != 0;
    if (field.tag == NumberTag(M::kIfVersionFieldNumber)) expiry.if_version = field.number;
    id.Note<M>(field);
  }));
  if (never == (ttl != 0)) {
    return Error(Code::kInvalidArgument, "expire needs either a lifetime above 0, or never");
  }
  return SetDuration(expiry.ttl, ttl);
}

Status ReadRange(std::string_view body, SentRange& range) {
  using M = v1::Range;
  return ReadAs<M>(body, [&](const Field& field) {
    if (field.tag == BytesTag(M::kStartFieldNumber)) range.start = field.bytes;
    if (field.tag == BytesTag(M::kEndFieldNumber)) range.end = field.bytes;
    if (field.tag == BytesTag(M::kPrefixFieldNumber)) range.prefix = field.bytes;
  });
}

Status ReadRangeRequest(Verb verb, std::string_view body, Range& request) {
  using M = v1::RangeRequest;
  Submessage bounds;
  Submessage at;
  bool all = false;
  BATON_TRY(ReadAs<M>(body, [&](const Field& field) {
    if (field.tag == BytesTag(M::kRangeFieldNumber)) bounds.Add(field);
    if (field.tag == NumberTag(M::kAllFieldNumber)) all = field.number != 0;
    if (field.tag == BytesTag(M::kAtFieldNumber)) at.Add(field);
  }));
  SentRange range;
  BATON_TRY(ReadRange(bounds.bytes(), range));
  request.keys = range.keys();
  BATON_TRY(ReadWhen(at, request.at));
  if (verb != v1::Request::kClear) return {};
  if (request.at) return Error(Code::kInvalidArgument, "the past cannot be cleared");
  return CheckClear(range, all);
}

Status ReadScan(std::string_view body, ScanOptions& options) {
  using M = v1::ScanRequest;
  Submessage bounds;
  std::uint64_t locking = 0;
  std::uint64_t wait = 0;
  Submessage at;
  BATON_TRY(ReadAs<M>(body, [&](const Field& field) {
    if (field.tag == BytesTag(M::kRangeFieldNumber)) bounds.Add(field);
    if (field.tag == NumberTag(M::kLimitFieldNumber)) options.limit = field.number;
    if (field.tag == NumberTag(M::kReverseFieldNumber)) options.reverse = field.number != 0;
    if (field.tag == NumberTag(M::kKeysOnlyFieldNumber)) options.keys_only = field.number != 0;
    if (field.tag == NumberTag(M::kContinuesFieldNumber)) options.continues = field.number != 0;
    if (field.tag == NumberTag(M::kLockingFieldNumber)) locking = field.number;
    if (field.tag == NumberTag(M::kWaitMsFieldNumber)) wait = field.number;
    if (field.tag == NumberTag(M::kStaleFieldNumber)) options.stale = field.number != 0;
    if (field.tag == BytesTag(M::kAtFieldNumber)) at.Add(field);
  }));
  BATON_TRY(ReadWhen(at, options.at));
  SentRange range;
  BATON_TRY(ReadRange(bounds.bytes(), range));
  options.range = range.keys();
  BATON_TRY(SetLocking(options.locking, locking));
  return SetDuration(options.wait, wait);
}

}  // namespace baton::wire
