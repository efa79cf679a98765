#include <array>

#include "proto/request.h"

namespace baton::wire {
namespace {

void PutRange(FieldWriter& out, int field, const KeyRange& range) {
  out.Message(field, [&] {
    out.Bytes(v1::Range::kStartFieldNumber, range.start);
    out.Bytes(v1::Range::kEndFieldNumber, range.end);
  });
}

void PutApply(FieldWriter& out, const OneShot& one_shot);

template <typename M>
void PutId(FieldWriter& out, std::string_view id, const IdempotencyOptions& options) {
  out.Bytes(M::kIdempotencyIdFieldNumber, id);
  if (options == IdempotencyOptions()) return;
  out.Message(M::kIdempotencyFieldNumber, [&] {
    out.Bytes(v1::IdempotencyOptions::kFingerprintFieldNumber, options.fingerprint);
    out.Number(v1::IdempotencyOptions::kTtlMsFieldNumber, options.ttl.count());
  });
}

void PutOperation(FieldWriter& out, const Operation& operation, std::string_view id = {},
                  const IdempotencyOptions& idempotency = {}) {
  switch (operation.kind) {
    case Operation::Kind::kGet:
      return out.Bytes(v1::GetRequest::kKeyFieldNumber, operation.key);
    case Operation::Kind::kPut: {
      using M = v1::PutRequest;
      out.Bytes(M::kKeyFieldNumber, operation.key);
      out.Bytes(M::kValueFieldNumber, operation.value);
      out.Number(M::kIfAbsentFieldNumber, operation.if_absent);
      out.Number(M::kIfVersionFieldNumber, operation.if_version);
      PutId<M>(out, id, idempotency);
      out.Number(M::kSuffixFromFieldNumber, operation.suffix_from);
      out.Number(M::kTtlMsFieldNumber, operation.ttl.count());
      out.Number(M::kExpiresAtMsFieldNumber, operation.expires_at);
      out.Number(M::kLeaseFieldNumber, operation.lease);
      out.Number(M::kDelayMsFieldNumber, operation.delay.count());
      out.Number(M::kKeepValueFieldNumber, operation.keep_value);
      out.Number(M::kKeepLifetimeFieldNumber, operation.keep_lifetime);
      return out.Number(M::kAppendVersionFieldNumber, operation.append_version);
    }
    case Operation::Kind::kDelete: {
      using M = v1::DeleteRequest;
      out.Bytes(M::kKeyFieldNumber, operation.key);
      out.Number(M::kIfVersionFieldNumber, operation.if_version);
      return PutId<M>(out, id, idempotency);
    }
    case Operation::Kind::kAdd: {
      using M = v1::AddRequest;
      out.Bytes(M::kKeyFieldNumber, operation.key);
      out.Signed(M::kDeltaFieldNumber, operation.delta);
      out.Signed(M::kMinFieldNumber, operation.bounds.min);
      out.Signed(M::kMaxFieldNumber, operation.bounds.max);
      PutId<M>(out, id, idempotency);
      return out.Number(M::kTtlMsFieldNumber, operation.ttl.count());
    }
    case Operation::Kind::kExpire: {
      using M = v1::ExpireRequest;
      out.Bytes(M::kKeyFieldNumber, operation.key);
      out.Number(M::kTtlMsFieldNumber, operation.ttl.count());
      out.Number(M::kNeverFieldNumber, operation.ttl.count() == 0);
      out.Number(M::kIfVersionFieldNumber, operation.if_version);
      return PutId<M>(out, id, idempotency);
    }
    case Operation::Kind::kScan:
      return out.Fields(
          EncodeScan({operation.range, operation.limit, operation.reverse, operation.keys_only}));
    case Operation::Kind::kCount:
      return out.Fields(EncodeCount(operation.range));
    case Operation::Kind::kClear:  // Never as `all`, so that an empty prefix is refused.
      return PutRange(out, v1::RangeRequest::kRangeFieldNumber, operation.range);
    case Operation::Kind::kNested:
      return PutApply(out, *operation.nested);
    case Operation::Kind::kFail:
      return out.Fields(operation.value);
  }
}

// One of the operations of an Apply or a WritesRequest.
void PutStep(FieldWriter& out, int field, const Operation& operation) {
  using M = v1::Operation;
  static constexpr std::array kFieldOfKind = {M::kGet,    M::kPut,  M::kDelete, M::kAdd,
                                              M::kExpire, M::kScan, M::kCount,  M::kClear,
                                              M::kNested, M::kFail};
  constexpr std::size_t kHeaderBytes = 2;  // A field's tag and length, as a rule.
  const std::size_t bytes = operation.key.size() + operation.value.size() + 2 * kHeaderBytes;
  out.Message(field, kHeaderBytes + bytes, [&] {
    out.Message(kFieldOfKind.at(static_cast<std::size_t>(operation.kind)), bytes,
                [&] { PutOperation(out, operation); });
  });
}

void PutCondition(FieldWriter& out, const Condition& condition) {
  using M = v1::Condition;
  out.Bytes(M::kKeyFieldNumber, condition.key);
  out.Number(M::kComparisonFieldNumber, static_cast<std::uint64_t>(condition.comparison));
  if (condition.range) PutRange(out, M::kRangeFieldNumber, *condition.range);
  switch (condition.kind) {
    case Condition::Kind::kExists:
    case Condition::Kind::kAbsent:
      return out.PresentNumber(M::kExistsFieldNumber, condition.kind == Condition::Kind::kExists);
    case Condition::Kind::kVersion:
      return out.PresentNumber(M::kVersionFieldNumber, condition.version);
    case Condition::Kind::kCreated:
      return out.PresentNumber(M::kCreatedFieldNumber, condition.version);
    case Condition::Kind::kWrites:
      return out.PresentNumber(M::kWritesFieldNumber, condition.version);
    case Condition::Kind::kLease:
      return out.PresentNumber(M::kLeaseFieldNumber, condition.version);
    case Condition::Kind::kValue:
      return out.PresentBytes(M::kValueFieldNumber, condition.value);
    case Condition::Kind::kCounter:
      return out.Message(M::kCounterFieldNumber, [&] {
        out.Signed(v1::Bounds::kMinFieldNumber, condition.bounds.min);
        out.Signed(v1::Bounds::kMaxFieldNumber, condition.bounds.max);
      });
  }
}

void PutApply(FieldWriter& out, const OneShot& one_shot) {
  using M = v1::ApplyRequest;
  for (const Condition& condition : one_shot.conditions) {
    out.Message(M::kConditionsFieldNumber, [&] { PutCondition(out, condition); });
  }
  for (const Operation& step : one_shot.operations) PutStep(out, M::kOperationsFieldNumber, step);
  for (const Operation& step : one_shot.else_operations) {
    PutStep(out, M::kElseOperationsFieldNumber, step);
  }
  PutId<M>(out, one_shot.idempotency_id, one_shot.idempotency);
  if (one_shot.result) out.PresentBytes(M::kResultFieldNumber, *one_shot.result);
}

void PutWhen(FieldWriter& out, int field, const std::optional<When>& when) {
  if (!when) return;
  out.Message(field, [&] {
    switch (when->kind) {
      case When::Kind::kVersion:
        return out.PresentNumber(v1::When::kVersionFieldNumber, when->version);
      case When::Kind::kTime:
        return out.PresentNumber(v1::When::kTimeMsFieldNumber, when->time);
      case When::Kind::kAgo:
        return out.PresentNumber(v1::When::kAgoMsFieldNumber, when->ago.count());
    }
  });
}

}  // namespace

void AppendToBatch(std::string& batch, const Envelope& envelope, std::string_view body, int field) {
  FieldWriter out(batch);
  out.Message(field, body.size(), [&] {
    out.Number(v1::Request::kIdFieldNumber, envelope.id);
    out.Number(v1::Request::kTransactionFieldNumber, envelope.transaction);
    out.Number(v1::Request::kTimeoutMsFieldNumber, envelope.timeout_ms);
    out.PresentBytes(envelope.verb, body);
  });
}

Verb VerbOf(const Operation& operation) {
  static constexpr std::array<Verb, 5> kVerbOfKind = {v1::Request::kGet, v1::Request::kPut,
                                                      v1::Request::kDelete, v1::Request::kAdd,
                                                      v1::Request::kExpire};
  return kVerbOfKind.at(static_cast<std::size_t>(operation.kind));
}

std::string EncodeGet(std::string_view key, Locking locking, const std::optional<When>& at,
                      bool stale) {
  return Encoded([&](FieldWriter& out) {
    out.Bytes(v1::GetRequest::kKeyFieldNumber, key);
    out.Number(v1::GetRequest::kLockingFieldNumber, static_cast<std::uint64_t>(locking));
    PutWhen(out, v1::GetRequest::kAtFieldNumber, at);
    out.Number(v1::GetRequest::kStaleFieldNumber, stale);
  });
}

std::string EncodeMGet(std::span<const std::string> keys, const std::optional<When>& at,
                       bool stale) {
  return Encoded([&](FieldWriter& out) {
    using M = v1::MGetRequest;
    for (const std::string& key : keys) out.PresentBytes(M::kKeysFieldNumber, key);
    PutWhen(out, M::kAtFieldNumber, at);
    out.Number(M::kStaleFieldNumber, stale);
  });
}

std::string EncodeWrite(const Operation& write, std::string_view idempotency_id,
                        const IdempotencyOptions& idempotency) {
  return Encoded([&](FieldWriter& out) { PutOperation(out, write, idempotency_id, idempotency); });
}

void AppendToWrites(std::string& writes, const Operation& write) {
  FieldWriter out(writes);
  PutStep(out, v1::WritesRequest::kOperationsFieldNumber, write);
}

void AppendResult(std::string& writes, std::string_view result) {
  FieldWriter(writes).PresentBytes(v1::WritesRequest::kResultFieldNumber, result);
}

std::string EncodeScan(const ScanOptions& options) {
  return Encoded([&](FieldWriter& out) {
    using M = v1::ScanRequest;
    PutRange(out, M::kRangeFieldNumber, options.range);
    out.Number(M::kLimitFieldNumber, options.limit);
    out.Number(M::kReverseFieldNumber, options.reverse);
    out.Number(M::kKeysOnlyFieldNumber, options.keys_only);
    out.Number(M::kContinuesFieldNumber, options.continues);
    out.Number(M::kLockingFieldNumber, static_cast<std::uint64_t>(options.locking));
    out.Number(M::kWaitMsFieldNumber, options.wait.count());
    PutWhen(out, M::kAtFieldNumber, options.at);
    out.Number(M::kStaleFieldNumber, options.stale);
  });
}

std::string EncodeCount(const KeyRange& range, const std::optional<When>& at) {
  return Encoded([&](FieldWriter& out) {
    PutRange(out, v1::RangeRequest::kRangeFieldNumber, range);
    PutWhen(out, v1::RangeRequest::kAtFieldNumber, at);
  });
}

std::string EncodeClear(const KeyRange& range) {
  return Encoded([&](FieldWriter& out) {
    PutRange(out, v1::RangeRequest::kRangeFieldNumber, range);
    out.Number(v1::RangeRequest::kAllFieldNumber, range == KeyRange());
  });
}

std::string EncodeUsage(const KeyRange& range, std::uint32_t depth) {
  return Encoded([&](FieldWriter& out) {
    PutRange(out, v1::UsageRequest::kRangeFieldNumber, range);
    out.Number(v1::UsageRequest::kDepthFieldNumber, depth);
  });
}

std::string EncodeLookUpId(std::string_view id) {
  return Encoded(
      [&](FieldWriter& out) { out.Bytes(v1::LookUpIdRequest::kIdempotencyIdFieldNumber, id); });
}

std::string EncodeBegin(const TransactionOptions& options) {
  return Encoded([&](FieldWriter& out) {
    using M = v1::BeginRequest;
    out.Number(M::kIsolationFieldNumber, static_cast<std::uint64_t>(options.isolation));
    out.Number(M::kReadOnlyFieldNumber, options.read_only);
    out.Number(M::kDeferrableFieldNumber, options.deferrable);
    for (const std::string& key : options.lock_keys) out.PresentBytes(M::kLockKeysFieldNumber, key);
    out.Bytes(M::kRetryTokenFieldNumber, options.retry_token);
    PutId<M>(out, options.idempotency_id, options.idempotency);
    out.Number(M::kLockTimeoutMsFieldNumber, options.lock_timeout.count());
    out.Number(M::kIdleTimeoutMsFieldNumber, options.idle_timeout.count());
    out.Number(M::kStrictFieldNumber, options.strict);
    PutWhen(out, M::kAtFieldNumber, options.at);
    out.Number(M::kStaleFieldNumber, options.stale);
  });
}

std::string EncodeApply(const OneShot& one_shot) {
  return Encoded([&](FieldWriter& out) { PutApply(out, one_shot); });
}

std::string EncodeSavepoint(std::string_view name) {
  return Encoded(
      [&](FieldWriter& out) { out.Bytes(v1::SavepointRequest::kNameFieldNumber, name); });
}

std::string EncodeInterrupt(std::uint64_t id) {
  return Encoded([&](FieldWriter& out) { out.Number(v1::InterruptRequest::kIdFieldNumber, id); });
}

std::string EncodeLeaseGrant(std::chrono::milliseconds ttl) {
  return Encoded(
      [&](FieldWriter& out) { out.Number(v1::LeaseGrantRequest::kTtlMsFieldNumber, ttl.count()); });
}

std::string EncodeLease(LeaseId lease) {
  return Encoded([&](FieldWriter& out) { out.Number(v1::LeaseRequest::kLeaseFieldNumber, lease); });
}

std::string EncodeLeases(LeaseId after) {
  return Encoded(
      [&](FieldWriter& out) { out.Number(v1::LeasesRequest::kAfterFieldNumber, after); });
}

std::string EncodeHistory(const HistoryOptions& options) {
  return Encoded([&](FieldWriter& out) {
    using M = v1::HistoryRequest;
    out.Bytes(M::kKeyFieldNumber, options.key);
    PutRange(out, M::kRangeFieldNumber, options.range);
    PutWhen(out, M::kAfterFieldNumber, options.after);
    PutWhen(out, M::kUntilFieldNumber, options.until);
    if (options.writer) out.PresentBytes(M::kWriterFieldNumber, *options.writer);
    out.Number(M::kLimitFieldNumber, options.limit);
  });
}

}  // namespace baton::wire
