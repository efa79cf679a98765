#include "client/src/messages.h"

#include <utility>

#include "base/error.h"
#include "base/nesting.h"

namespace baton::client {
namespace {

Status CheckWhen(const std::optional<When>& when) {
  if (!when || when->kind != When::Kind::kAgo) return {};
  return CheckDuration("a time ago", when->ago);
}

Status CheckIdempotency(const IdempotencyOptions& options) {
  return CheckDuration("an id's lifetime", options.ttl);
}

Status CheckOneShot(const OneShot& one_shot, int depth) {
  BATON_TRY(CheckIdempotency(one_shot.idempotency));
  for (const auto* operations : {&one_shot.operations, &one_shot.else_operations}) {
    for (const Operation& operation : *operations) {
      BATON_TRY(CheckDurations(operation));
      if (operation.kind == Operation::Kind::kClear) {
        BATON_TRY(ClearRequest(operation.range).refusal);
      }
      if (operation.kind != Operation::Kind::kNested) continue;
      if (operation.nested == nullptr) {
        return {Code::kInvalidArgument, "a nested operation has no one-shot"};
      }
      if (depth == OneShot::kDepthMax) return NestedTooDeeply();
      BATON_TRY(CheckOneShot(*operation.nested, depth + 1));
    }
  }
  return {};
}

Status CheckBeginOptions(const TransactionOptions& options) {
  if (options.strict && (options.read_only || options.isolation != Isolation::kSerializable)) {
    return {Code::kInvalidArgument, "strict is only for a serializable transaction that may write"};
  }
  BATON_TRY(CheckWhen(options.at));
  BATON_TRY(CheckIdempotency(options.idempotency));
  BATON_TRY(CheckDuration("a lock timeout", options.lock_timeout));
  return CheckDuration("an idle timeout", options.idle_timeout);
}

Resending ResendingWith(std::string_view idempotency_id) {
  return idempotency_id.empty() ? Resending::kUnlessInDoubt : Resending::kAlways;
}

struct Deliverer {
  void operator()(std::monostate /*nobody*/) const {}
  void operator()(const StatusCallback& done) const { done(response.failure); }

  void operator()(const Callback<Sum>& done) const {
    const Result<wire::Added> added = Decode<wire::Added>();
    if (!added.ok()) return done(added.status());
    done(Sum{added->sum.value_or(0), added->commit, added->lifetime});
  }

  template <typename T>
  void operator()(const Callback<T>& done) const {
    done(Decode<T>());
  }

  template <typename T>
  Result<T> Decode() const {
    Result<T> answer = T();  // The only one returned, so that it is decoded where it will stay.
    // Reading an answer of the wrong kind as an empty one would turn a fault into an absent key.
    if (!response.failure.ok()) {
      answer = response.failure;
    } else if (response.answer.field() != wire::kAnswerField<T> ||
               !wire::Decode(response.answer.bytes(), *answer)) {
      answer = Status(Code::kOutcomeUnknown, "the server's answer does not fit the request");
    }
    return answer;
  }

  const wire::Response& response;
};

}  // namespace

bool Request::writes() const {
  using M = v1::Request;
  return verb == M::kPut || verb == M::kDelete || verb == M::kAdd || verb == M::kExpire ||
         verb == M::kApply || verb == M::kClear || verb == M::kLeaseGrant ||
         verb == M::kLeaseRevoke;
}

Status CheckDurations(const Operation& write) {
  if (write.kind == Operation::Kind::kPut) BATON_TRY(CheckDuration("a delay", write.delay));
  const bool has_one = write.writes_key() && write.kind != Operation::Kind::kDelete;
  return has_one ? CheckDuration("a lifetime", write.ttl) : Status();
}

Request GetRequest(std::string_view key, Locking locking, const std::optional<When>& at) {
  return {v1::Request::kGet, wire::EncodeGet(key, locking, at), CheckWhen(at)};
}

Request StaleGetRequest(std::string_view key) {
  return {v1::Request::kGet, wire::EncodeGet(key, Locking::kNone, {}, /*stale=*/true)};
}

Request MGetRequest(std::span<const std::string> keys, const std::optional<When>& at, bool stale) {
  return {v1::Request::kMget, wire::EncodeMGet(keys, at, stale), CheckWhen(at)};
}

Request WriteRequest(const Operation& write, std::string_view idempotency_id,
                     const IdempotencyOptions& idempotency) {
  BATON_CHECK(write.writes_key());
  Request request{wire::VerbOf(write), wire::EncodeWrite(write, idempotency_id, idempotency),
                  CheckDurations(write), ResendingWith(idempotency_id), idempotency.ttl};
  if (request.refusal.ok()) request.refusal = CheckIdempotency(idempotency);
  return request;
}

Request ExpireRequest(std::string key, std::optional<std::chrono::milliseconds> ttl,
                      const ExpireOptions& options) {
  // A lifetime that was computed and came to 0 is for the server to refuse, and not taken for
  // never.
  if (ttl && ttl->count() <= 0) {
    const auto put = [&](wire::FieldWriter& out) {
      out.Bytes(v1::ExpireRequest::kKeyFieldNumber, key);
    };
    return {v1::Request::kExpire, wire::Encoded(put)};
  }
  Operation expiry = Operation::Expire(std::move(key), ttl.value_or(std::chrono::milliseconds(0)));
  expiry.if_version = options.if_version;
  return WriteRequest(expiry, options.idempotency_id, options.idempotency);
}

Request ApplyRequest(const OneShot& one_shot) {
  Status checked = CheckOneShot(one_shot, 0);
  return {v1::Request::kApply, checked.ok() ? wire::EncodeApply(one_shot) : "", std::move(checked),
          ResendingWith(one_shot.idempotency_id), one_shot.idempotency.ttl};
}

Request ScanRequest(const ScanOptions& options) {
  Request request{v1::Request::kScan, wire::EncodeScan(options), CheckWhen(options.at)};
  if (request.refusal.ok()) request.refusal = CheckDuration("a wait", options.wait);
  return request;
}

Request CountRequest(const KeyRange& range, const std::optional<When>& at) {
  return {v1::Request::kCount, wire::EncodeCount(range, at), CheckWhen(at)};
}

Request ClearRequest(const KeyRange& range) {
  Request request{v1::Request::kClear, wire::EncodeClear(range)};
  // A prefix of 0xff bytes has no end, because no key comes after those that it covers.
  if (range.end.empty() && !range.start.starts_with('\xff')) {
    request.refusal = {Code::kInvalidArgument,
                       "the range to clear has an empty end or prefix; to delete up to the last "
                       "key, use ClearFrom or Clear(kAllKeys)"};
  }
  return request;
}

Request ClearFromRequest(const std::string& start) {
  Request request{v1::Request::kClear, wire::EncodeClear({.start = start})};
  if (start.empty()) {
    request.refusal = {Code::kInvalidArgument,
                       "the key to clear from is empty; to delete every key, use Clear(kAllKeys)"};
  }
  return request;
}

Request ClearAllRequest() { return {v1::Request::kClear, wire::EncodeClear({})}; }

Request BeginRequest(const TransactionOptions& options) {
  return {v1::Request::kBegin, wire::EncodeBegin(options), CheckBeginOptions(options)};
}

Request GrantRequest(std::chrono::milliseconds ttl) {
  return {v1::Request::kLeaseGrant, wire::EncodeLeaseGrant(ttl), CheckDuration("a lease", ttl)};
}

Status CheckHistoryOptions(const HistoryOptions& options) {
  if (!options.key.empty() && options.range != KeyRange()) {
    return {Code::kInvalidArgument, "a history is of a key or of a range, and not of both"};
  }
  BATON_TRY(CheckWhen(options.after));
  return CheckWhen(options.until);
}

Status CheckDuration(std::string_view name, std::chrono::milliseconds duration) {
  if (duration.count() >= 0) return {};
  return Error(Code::kInvalidArgument, "{} of {}ms is negative", name, duration.count());
}

void Deliver(const Reply& reply, const wire::Response& response) {
  std::visit(Deliverer{response}, reply);
}

}  // namespace baton::client
