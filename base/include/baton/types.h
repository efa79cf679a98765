#pragma once

// The vocabulary that the engine and the client library share.

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

#include "baton/key_range.h"

namespace baton {

// A byte offset in the endless log. A commit's position is where its record ends, and clients see
// it as the version of the keys written. Positions only grow, across restarts too.
using Position = std::uint64_t;

// Milliseconds since 1970, UTC. The only kind of time that is ever stored.
using UnixMillis = std::int64_t;

// When a key will be deleted.
struct Lifetime {
  UnixMillis expires_at = 0;  // On the server's clock. 0 for never.
  // What was left when the server answered. 0 for an overdue key that a snapshot still sees.
  std::chrono::milliseconds left{0};

  explicit operator bool() const { return expires_at != 0; }
  bool operator==(const Lifetime& other) const { return expires_at == other.expires_at; }
};

// What a key holds.
struct Entry {
  std::string value;
  Position version = 0;  // 0 for a transaction's own uncommitted write.
  Lifetime lifetime;

  bool operator==(const Entry&) const = default;
};

struct Item {
  std::string key;
  std::string value;
  Position version = 0;
  Lifetime lifetime;

  bool operator==(const Item&) const = default;
};

// A durable change to a key, as a watch reports it.
struct KeyEvent {
  // An add and a change of lifetime are puts. kExpire is a lifetime running out.
  enum class Kind : std::uint8_t { kPut, kDelete, kExpire };

  Kind kind = Kind::kPut;
  std::string key;
  std::string value;  // Of a put.
  Position version = 0;
  UnixMillis expires_at = 0;  // Of a put. 0 for never.

  bool operator==(const KeyEvent&) const = default;
};

// The next events of a watch, by version and then by key. With none it is a progress mark.
struct Changes {
  std::vector<KeyEvent> events;
  Position version = 0;  // All changes up to here have been given. A watch resumes after it.
  // Tells the commits up to `version` from those of a directory that was wiped or replaced.
  std::uint64_t history = 0;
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
  bool more = false;     // Cut short by its size, so never empty: resume after the last item.
  Position version = 0;  // What it was read at, and so where to watch from. 0 if it took locks.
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
  // Fail with CONFLICT if anything that was read has changed by the commit, so that the commit's
  // version is the transaction's place in the serial order.
  bool strict = false;
};

}  // namespace baton
