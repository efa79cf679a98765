#include "txn/commit/idempotency_claim.h"

#include "base/error.h"

namespace baton {

IdempotencyClaim::IdempotencyClaim(const IdempotencyTable& table, Kind kind,
                                   std::string_view principal, std::string_view id,
                                   const IdempotencyOptions& options)
    : table_(table),
      kind_(kind),
      key_(IdempotencyKey(principal, id)),
      ttl_(options.ttl),
      fingerprint_is_given_(!options.fingerprint.empty()) {
  if (fingerprint_is_given_) fingerprint_.Add(options.fingerprint);
}

Status IdempotencyClaim::Open(Record& record) {
  if (const std::optional<StoredIdempotencyRecord> stored = table_.FindLive(key_)) {
    first_ = DecodeIdempotencyRecord(*stored);
    first_version_ = stored->commit;
    first_bytes_ = stored->value.size();
    return {};
  }
  record_ = &record;
  return table_.CheckRoom();
}

Fingerprint* IdempotencyClaim::AddRequest(std::string_view name, bool is_read) {
  if (fingerprint_complete_) return nullptr;
  fingerprint_complete_ = is_read;
  return &fingerprint_.Add(name);
}

void IdempotencyClaim::AddRequest(const OneShot& request) {
  if (!fingerprint_is_given_) fingerprint_.Add(request);
}

LockedKey IdempotencyClaim::WriteAnswer(const Result<OneShotResult>& answer) const {
  const IdempotencyRecord record{fingerprint_.value(), fingerprint_is_given_,
                                 kind_ == Kind::kTransaction, answer};
  return {record_, table_.Encode(record, ttl_)};
}

Status IdempotencyClaim::CheckSameStart() const {
  const bool is_same = first_->of_transaction == (kind_ == Kind::kTransaction) &&
                       first_->fingerprint_is_given == fingerprint_is_given_ &&
                       (!fingerprint_is_given_ || first_->fingerprint == fingerprint_.value());
  return is_same ? Status() : IdUsedForAnotherRequest(IdOfIdempotencyKey(key_));
}

Status IdempotencyClaim::CheckSameRequest() const {
  if (first_->fingerprint == fingerprint_.value()) return CheckSameStart();
  return IdUsedForAnotherRequest(IdOfIdempotencyKey(key_));
}

Result<Commit> IdempotencyClaim::first_commit() const {
  BATON_TRY(first_answer());
  return first_answer()->commit;
}

}  // namespace baton
