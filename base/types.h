#pragma once

// The vocabulary that the engine and the client library share.

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

#include "base/key_range.h"

namespace baton {

// A byte offset in the endless log. A commit's position is where its record ends, and clients see
// it as the version of the keys written. Positions only grow, across restarts too.
using Position = std::uint64_t;

// What a key holds.
struct Entry {
  std::string value;
  Position version = 0;  // 0 for a transaction's own uncommitted write.

  bool operator==(const Entry&) const = default;
};

struct Item {
  std::string key;
  std::string value;
  Position version = 0;

  bool operator==(const Item&) const = default;
};

struct Commit {
  Position version = 0;
  bool replayed = false;  // The idempotency id had been used, and this is the first answer.
};

// The result of `count` or `clear`.
struct Tally {
  std::uint64_t count = 0;
  Position version = 0;  // The commit's, for a `clear` that is its own transaction.
};

// Whether a read locks what it returns, and what it does about keys that others hold.
enum class Locking : std::uint8_t { kNone, kWait, kNoWait, kSkipLocked };

struct ScanOptions {
  KeyRange range;
  std::uint64_t limit = 0;  // 0 for none.
  bool reverse = false;
  bool keys_only = false;
  bool continues = false;  // A further page: keeps the snapshot even at kReadCommitted.
  Locking locking = Locking::kNone;
  std::chrono::milliseconds wait{0};  // With kSkipLocked: how long to wait for a first key.
};

// Part of a scan's result, bounded by bytes.
struct Page {
  std::vector<Item> items;
  bool more = false;  // Cut short by its size, so never empty: resume after the last item.
};

enum class Isolation : std::uint8_t { kSerializable, kSnapshot, kReadCommitted };

struct TransactionOptions {
  Isolation isolation = Isolation::kSerializable;
  bool read_only = false;
  // With `read_only`: wait one sync at the first read, and then never fail for a conflict.
  bool deferrable = false;
  std::vector<std::string> lock_keys;  // Locked before the snapshot is taken.
  std::string retry_token;             // From the failure of an earlier try.
  std::string idempotency_id;
  std::chrono::milliseconds lock_timeout{0};  // 0 for the server's default.
  std::chrono::milliseconds idle_timeout{0};  // Likewise. Applies while locks are held.
};

}  // namespace baton
