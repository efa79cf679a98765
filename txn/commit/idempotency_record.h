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
  bool fingerprint_is_given;  // By the caller, rather than taken from the request.
  bool of_transaction;        // Rather than of a one-shot.
  Result<OneShotResult> answer;
};

// How long a record was to be kept when it was written.
struct IdempotencyTtl {
  std::chrono::milliseconds length;
  bool is_own;  // The request asked for it, and it is not the server's default.
};

struct StoredIdempotencyRecord {
  std::string value;
  Position commit;
  // Both in steady time. The second is earlier if the server's limit has been lowered since.
  UnixMillis expires_at;
  UnixMillis ends_at;
};

std::string IdempotencyKey(std::string_view principal, std::string_view id);
std::string_view IdOfIdempotencyKey(std::string_view key);

// For a record that is written now.
std::unique_ptr<Version> EncodeIdempotencyRecord(const IdempotencyRecord& record,
                                                 IdempotencyTtl ttl, const Clock& clock);

// With its answer marked as replayed.
IdempotencyRecord DecodeIdempotencyRecord(const StoredIdempotencyRecord& stored);
// Format 1 does not have it.
std::optional<IdempotencyTtl> TtlOfIdempotencyRecord(std::string_view value);

// Replaces kThisCommit, in keys too.
void SetCommitVersion(OneShotResult& result, Position version);

Status IdUsedForAnotherRequest(std::string_view id);

}  // namespace baton
