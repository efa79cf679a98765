#include "txn/commit/idempotency_claim.h"

#include "base/error.h"

namespace baton {

Status IdempotencyClaim::Open(Record& record) {
  if (const std::optional<StoredIdempotencyRecord> stored = table_.FindLive(key_)) {
    first_ = DecodeIdempotencyRecord(*stored);
    first_version_ = stored->commit;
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

LockedKey IdempotencyClaim::WriteAnswer(const Result<OneShotResult>& answer) const {
  return {record_, table_.Encode({fingerprint_.value(), kind_ == Kind::kTransaction, answer})};
}

Status IdempotencyClaim::CheckSameKind() const {
  if (first_->of_transaction == (kind_ == Kind::kTransaction)) return {};
  return IdUsedForAnotherRequest(IdOfIdempotencyKey(key_));
}

Status IdempotencyClaim::CheckSameRequest() const {
  if (first_->fingerprint == fingerprint_.value()) return CheckSameKind();
  return IdUsedForAnotherRequest(IdOfIdempotencyKey(key_));
}

}  // namespace baton
