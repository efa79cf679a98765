#include "server/access/authorize.h"

#include <string>
#include <utility>

#include "base/error.h"
#include "base/quote.h"
#include "txn/commit/one_shot_steps.h"
#include "txn/lock/retry_token.h"

namespace baton::server {
namespace {

std::string WithLockableKeys(const Principal& principal, const std::string& retry_token) {
  Result<RetryToken> token = RetryToken::Decode(retry_token);
  if (!token.ok()) return retry_token;  // Empty, or for the engine to refuse.
  std::erase_if(token->keys, [&](const auto& key) { return !principal.write.Contains(key); });
  std::erase_if(token->ranges, [&](const auto& range) { return !principal.write.Covers(range); });
  return token->Encode();
}

// One right of one principal.
class Right {
 public:
  Right(const Principal& principal, bool to_write)
      : name_(principal.name),
        verb_(to_write ? "write or lock" : "read"),
        keys_(to_write ? principal.write : principal.read) {}

  // Rights are prefixes, so this also holds for the key with any suffix.
  Status On(std::string_view key) const {
    return keys_.Contains(key) ? Status() : Deny(QuoteBriefly(key));
  }

  Status On(const KeyRange& range) const {
    if (keys_.Covers(range)) return {};
    return Deny(fmt::format("every key from {} to {}",
                            range.start.empty() ? "the first" : QuoteBriefly(range.start),
                            range.end.empty() ? "the last" : QuoteBriefly(range.end)));
  }

  Status OnAny(std::string_view even = "an idempotency id") const {
    return keys_.empty() ? Deny(fmt::format("anything, {} included", even)) : Status();
  }

 private:
  Status Deny(std::string_view what) const {
    return Error(Code::kPermissionDenied, "the token of {} may not {} {}", name_, verb_, what);
  }

  std::string_view name_;
  std::string_view verb_;
  const KeySet& keys_;
};

Right Reading(const Principal& principal) { return {principal, false}; }
Right Writing(const Principal& principal) { return {principal, true}; }

Status AuthorizeApply(const Principal& principal, const OneShot& apply) {
  if (!apply.idempotency_id.empty()) BATON_TRY(Writing(principal).OnAny());
  const Steps steps(apply);
  // It locks them, and so holds up every writer there.
  for (const KeyRange* const range : steps.ranges) BATON_TRY(Writing(principal).On(*range));
  for (const Condition* const condition : steps.conditions) {
    const Right right = Reading(principal);
    BATON_TRY(condition->range ? right.On(*condition->range) : right.On(condition->key));
  }
  for (const Operation* const operation : steps.operations) {
    const Operation::Kind kind = operation->kind;
    if (kind == Operation::Kind::kNested || kind == Operation::Kind::kFail) continue;
    const Right right(principal, operation->writes_key() || kind == Operation::Kind::kClear);
    BATON_TRY(operation->has_range() ? right.On(operation->range) : right.On(operation->key));
  }
  return {};
}

// The transaction is refused a broken one when it gets there.
Status AuthorizeWrites(const Principal& principal, const wire::Writes& writes) {
  for (wire::WritesReader reader(writes); reader.Next();) {
    if (reader.status().ok()) BATON_TRY(Writing(principal).On(reader.operation().key));
  }
  return {};
}

Status AuthorizeBegin(const Principal& principal, TransactionOptions& begin) {
  if (!begin.idempotency_id.empty()) BATON_TRY(Writing(principal).OnAny());
  for (const std::string& key : begin.lock_keys) BATON_TRY(Writing(principal).On(key));
  begin.retry_token = WithLockableKeys(principal, begin.retry_token);
  return {};
}

}  // namespace

Status Authorize(const Principal& principal, wire::Verb verb, wire::Arguments& arguments) {
  if (principal.write.has_all()) return {};
  switch (verb) {
    case v1::Request::kGet: {
      const auto& get = std::get<wire::Get>(arguments);
      return Right(principal, get.locking != Locking::kNone).On(get.key);
    }
    case v1::Request::kMget:
      for (const std::string& key : std::get<wire::MGet>(arguments).keys) {
        BATON_TRY(Reading(principal).On(key));
      }
      return {};
    case v1::Request::kLookUpId:
      return Writing(principal).OnAny();
    case v1::Request::kPut:
    case v1::Request::kDelete:
    case v1::Request::kAdd:
    case v1::Request::kExpire:
      return Writing(principal).On(std::get<wire::Write>(arguments).operation.key);
    case v1::Request::kScan: {
      const auto& scan = std::get<ScanOptions>(arguments);
      return Right(principal, scan.locking != Locking::kNone).On(scan.range);
    }
    case v1::Request::kCount:
    case v1::Request::kUsage:
      return Reading(principal).On(std::get<wire::Range>(arguments).keys);
    case v1::Request::kClear:
      return Writing(principal).On(std::get<wire::Range>(arguments).keys);
    case v1::Request::kApply:
      return AuthorizeApply(principal, std::get<OneShot>(arguments));
    case v1::Request::kBegin:
      return AuthorizeBegin(principal, std::get<TransactionOptions>(arguments));
    case v1::Request::kWrites:
    case v1::Request::kCommitWrites:
      return AuthorizeWrites(principal, std::get<wire::Writes>(arguments));
    case v1::Request::kLeaseGrant:
      return Writing(principal).OnAny("a lease");
    case v1::Request::kLeaseRenew:  // See MayUseLease.
    case v1::Request::kLeaseRevoke:
    case v1::Request::kLeaseShow:
    case v1::Request::kLeases:
    case v1::Request::kCommit:
    case v1::Request::kRollback:
    case v1::Request::kSavepoint:
    case v1::Request::kRollbackTo:
    case v1::Request::kPing:
    case v1::Request::kInterrupt:  // Like transactions' numbers, ids mean nothing to other streams.
    case v1::Request::OPERATION_NOT_SET:
      return {};
  }
  // So that a new operation is refused until it has been given a case.
  return Error(Code::kPermissionDenied, "no right covers this operation");
}

bool MayUseLease(const Principal& principal, std::string_view owner, const LeaseKeys& keys) {
  if (principal.write.has_all()) return true;
  if (keys.empty()) return owner == principal.name && !principal.write.empty();
  return principal.write.ContainsAll(keys);
}

Status AuthorizeRead(const Principal& principal, const KeyRange& range) {
  return Reading(principal).On(range);
}

Status Redact(const Principal& principal, const Status& status) {
  if (status.ok() || principal.write.has_all()) return status;
  FailureDetails details = status.details();
  details.retry_token = WithLockableKeys(principal, details.retry_token);
  // A message names no key that the details do not, but for those of the request itself.
  const auto hidden =
      std::erase_if(details.keys, [&](const auto& key) { return !principal.read.Contains(key); });
  if (hidden == 0) return {status.code(), status.message(), std::move(details)};
  return {status.code(),
          fmt::format("the transaction lost to others, over keys that the token of {} may not read",
                      principal.name),
          std::move(details)};
}

}  // namespace baton::server
