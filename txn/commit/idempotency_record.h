#pragma once

// The stored answer to a request that carried an idempotency id, and its encoding. See
// IdempotencyClaim for how it is used, and docs/storage.md for the byte layout.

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

// In an answer, stands for the version of the commit that stores the record.
inline constexpr Position kThisCommit = kNever;

struct IdempotencyRecord {
  std::uint64_t fingerprint;
  bool of_transaction;  // Rather than of a one-shot.
  Result<OneShotResult> answer;
};

struct StoredIdempotencyRecord {
  std::string value;
  Position commit;
  UnixMillis expires_at;  // In steady time.
};

std::string IdempotencyKey(std::string_view principal, std::string_view id);
std::string_view IdOfIdempotencyKey(std::string_view key);

// For a record that is written now.
std::unique_ptr<Version> EncodeIdempotencyRecord(const IdempotencyRecord& record,
                                                 std::chrono::milliseconds ttl, const Clock& clock);

// With its answer marked as replayed.
IdempotencyRecord DecodeIdempotencyRecord(const StoredIdempotencyRecord& stored);
// What it was written with. Format 1 does not have it.
std::optional<std::chrono::milliseconds> TtlOfIdempotencyRecord(std::string_view value);

// Replaces kThisCommit.
void SetCommitVersion(OneShotResult& result, Position version);

Status IdUsedForAnotherRequest(std::string_view id);

}  // namespace baton
