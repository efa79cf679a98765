#pragma once

// A receipt is the answer to a request that carried an idempotency id. It has a hidden
// key, which is locked before any other and written in the same record as the request's own writes.
// So it exists exactly if they do, and a concurrent repeat simply queues for its lock.

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "baton/one_shot.h"
#include "baton/status.h"
#include "storage/versions/record.h"

namespace baton {

// In an answer, stands for the version of the commit that stores the receipt.
inline constexpr Position kThisCommit = kNever;

// Identifies what a request asked for. Receipts store it, so how it is made can never change.
class Fingerprint {
 public:
  Fingerprint& Add(std::string_view bytes);
  Fingerprint& Add(std::uint64_t number);
  Fingerprint& Add(const Bounds& bounds);
  Fingerprint& Add(const Operation& operation);
  Fingerprint& Add(const OneShot& request);

  std::uint64_t value() const { return value_; }

 private:
  std::uint64_t value_ = 0;
};

struct Receipt {
  std::uint64_t fingerprint;
  bool of_transaction;  // Rather than of a one-shot.
  Result<OneShotResult> answer;
};

struct StoredReceipt {
  std::string value;
  Position commit;
  UnixMillis expires_at;  // In steady time.
};

std::string IdempotencyKey(std::string_view principal, std::string_view id);
std::string_view IdOfIdempotencyKey(std::string_view key);

// For a receipt that is written now.
std::unique_ptr<Version> EncodeReceipt(const Receipt& receipt, std::chrono::milliseconds ttl,
                                       const Clock& clock);

// With its answer marked as replayed.
Receipt DecodeReceipt(const StoredReceipt& stored);
// What it was written with. Format 1 does not have it.
std::optional<std::chrono::milliseconds> TtlOfReceipt(std::string_view value);

// Replaces kThisCommit.
void SetCommitVersion(OneShotResult& result, Position version);

Status IdUsedForAnotherRequest(std::string_view id);

}  // namespace baton
