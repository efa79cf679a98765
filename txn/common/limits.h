#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <string_view>

#include "base/reloadable.h"
#include "base/units.h"
#include "baton/key_range.h"
#include "baton/one_shot.h"
#include "baton/status.h"

namespace baton {

// Of what is stored with an idempotency id.
inline constexpr std::uint64_t kResultBytesMax = 64 * kKiB;

// The bounds that can change while a database is open. Each check names the limit that was passed.
struct Limits {
  std::uint64_t key_bytes = 16 * kKiB;
  std::uint64_t value_bytes = 2 * kMiB;
  std::uint64_t transaction_bytes = 64 * kMiB;  // Keys and values written.
  std::uint64_t transaction_keys = 1'000'000;   // Keys written, and likewise keys locked.
  std::uint64_t idempotency_id_bytes = 256;

  // With one largest item beyond either, a reply still fits a stock gRPC client's 4 MiB.
  std::uint64_t page_bytes = kMiB;
  std::uint64_t one_shot_reply_bytes = 3 * kMiB;  // And an mget's.

  // Beyond either, a transaction's reads are remembered as a few wider ranges.
  std::size_t read_set_entries = 16'384;
  std::size_t read_set_bytes = 4 * kMiB;

  std::chrono::milliseconds lock_timeout = std::chrono::seconds(10);
  std::chrono::milliseconds idle_timeout = std::chrono::seconds(60);
  std::chrono::milliseconds idempotency_ttl = std::chrono::hours(24);
  std::chrono::milliseconds idempotency_ttl_max = std::chrono::days(90);  // For an id's own.

  // Once open snapshots keep this much alive, the oldest fails.
  std::uint64_t old_version_bytes = kGiB;
  // On what DatabaseOptions::memory_in_use gives. See MemoryLimit.
  std::uint64_t memory_bytes = std::numeric_limits<std::int64_t>::max();

  // Set by the database. Keys stored under a higher limit can still be read and deleted.
  const std::atomic<std::uint64_t>* longest_key = nullptr;

  // What a checkpoint may hold of the log at a time, and likewise readers of the recent past.
  std::uint64_t run_bytes() const { return std::clamp(memory_bytes / 32, 64 * kKiB, 64 * kMiB); }

  std::chrono::milliseconds longest_idempotency_ttl() const {
    return std::max(idempotency_ttl, idempotency_ttl_max);
  }

  Status CheckKey(std::string_view key) const {
    return !key.empty() && MayBeStored(key.size()) ? Status() : CheckKeyToStore(key);
  }
  Status CheckKeyToStore(std::string_view key) const;
  Status CheckValue(std::string_view value) const;
  Status CheckRange(const KeyRange& range) const;
  Status CheckOperation(const Operation& operation) const;
  Status CheckIdempotency(std::string_view id, const IdempotencyOptions& options) const;
  Status CheckResult(bool has_id, std::string_view result) const;
  Status CheckWrites(std::uint64_t keys, std::uint64_t bytes) const {
    return keys <= transaction_keys && bytes <= transaction_bytes ? Status() : TooMuch(keys, bytes);
  }

 private:
  bool MayBeStored(std::uint64_t bytes) const {
    return bytes <= key_bytes || (longest_key != nullptr && bytes <= longest_key->load());
  }
  Status TooMuch(std::uint64_t keys, std::uint64_t bytes) const;
};

// What a part holds on to, so that it sees the limits change.
using CurrentLimits = Reloadable<Limits>;

// Whether it can add to the data.
inline bool Stores(const Operation& operation) {
  return operation.kind == Operation::Kind::kPut || operation.kind == Operation::Kind::kAdd;
}

Status ReplyTooLarge(std::uint64_t bytes_max);

// About the most that an item or result adds to a reply, apart from its key and value.
inline constexpr std::size_t kReplyItemOverheadBytes = 48;

}  // namespace baton
