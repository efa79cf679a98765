#pragma once

// The vocabulary that the engine and the client library share.

#include <chrono>
#include <cstdint>
#include <optional>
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

// Names a lease: one lifetime for many keys. 0 stands for none.
using LeaseId = std::uint64_t;

// What else is known of a key. Its version fixes all this, so comparisons of entries, items and
// events leave it out.
struct Metadata {
  // The version that created the key, and how often it has been written since, that time included.
  // Both are 0 for a write that has not committed.
  Position created = 0;
  std::uint64_t writes = 0;
  LeaseId lease = 0;
  UnixMillis delayed_until = 0;  // `skip locked` passes over the key before then. 0 for no delay.

  bool operator==(const Metadata&) const = default;
};

// What a key holds.
struct Entry {
  std::string value;
  Position version = 0;  // 0 for a transaction's own uncommitted write.
  Lifetime lifetime;
  Metadata metadata;

  bool operator==(const Entry& other) const {
    return value == other.value && version == other.version && lifetime == other.lifetime;
  }
};

// What `mget` finds: one for each key, and nothing for an absent one.
using Entries = std::vector<std::optional<Entry>>;

struct Item {
  std::string key;
  std::string value;
  Position version = 0;
  Lifetime lifetime;
  Metadata metadata;

  bool operator==(const Item& other) const {
    return key == other.key && value == other.value && version == other.version &&
           lifetime == other.lifetime;
  }
};

// A durable change to a key, as a watch or the history reports it.
struct KeyEvent {
  // An add and a change of lifetime are puts. kExpire is a lifetime or a lease running out.
  enum class Kind : std::uint8_t { kPut, kDelete, kExpire };

  Kind kind = Kind::kPut;
  std::string key;
  std::string value;  // Of a put.
  Position version = 0;
  UnixMillis expires_at = 0;  // Of a put. 0 for never.
  Metadata metadata;          // Of a put.
  UnixMillis time = 0;        // Of the commit.
  std::string writer;         // The name of its token, or without tokens its client's label.
  // What the key held before, unless it was absent. A watch gives it only on request.
  std::optional<Entry> previous;

  bool operator==(const KeyEvent& other) const {
    return kind == other.kind && key == other.key && value == other.value &&
           version == other.version && expires_at == other.expires_at;
  }
};

// A point in the past.
struct When {
  enum class Kind : std::uint8_t { kVersion, kTime, kAgo };

  Kind kind = Kind::kVersion;
  Position version = 0;
  UnixMillis time = 0;
  std::chrono::milliseconds ago{0};  // By the server's clock.

  static When Version(Position version) { return {.version = version}; }
  static When Time(UnixMillis time) { return {.kind = Kind::kTime, .time = time}; }
  static When Ago(std::chrono::milliseconds ago) { return {.kind = Kind::kAgo, .ago = ago}; }

  bool operator==(const When&) const = default;
};

// Selects past changes: those of `key`, newest first, or if that is empty, those of `range` in
// commit order.
struct HistoryOptions {
  std::string key;
  KeyRange range;
  std::optional<When> after;  // If unset, as far back as the history goes.
  std::optional<When> until;  // Included. If unset, now.
  std::optional<std::string> writer;
  std::uint64_t limit = 0;  // 0 for none.
};

struct LeaseInfo {
  LeaseId id = 0;
  std::chrono::milliseconds ttl{0};  // What each renewal gives it.
  std::chrono::milliseconds left{0};
  std::uint64_t key_count = 0;
  std::vector<std::string> keys;  // Only when one lease is shown: the first, if there are many.
};

// Part of the list of leases, by id.
struct LeasePage {
  std::vector<LeaseInfo> leases;
  LeaseId resume_after = 0;  // 0 on the last page.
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
  std::optional<std::string> result;  // What is stored with that id, by the first commit.
};

// Goes with an idempotency id.
struct IdempotencyOptions {
  // What the request asks for, in the caller's own terms. If there is one, a repeat must bring the
  // same, and nothing else of it is compared.
  std::string fingerprint;
  std::chrono::milliseconds ttl{0};  // How long the id is stored. 0 for the server's default.

  bool operator==(const IdempotencyOptions&) const = default;
};

// What is stored under an idempotency id.
struct StoredId {
  Position version = 0;
  // False if it was a one-shot that failed, or whose conditions did not hold.
  bool succeeded = false;
  std::optional<std::string> result;
  Lifetime lifetime;
};

struct PrefixUsage {
  std::string prefix;
  std::uint64_t keys = 0;
  std::uint64_t bytes = 0;         // Of those keys and their values.
  std::uint64_t memory_bytes = 0;  // What they count against `max-memory`.

  bool operator==(const PrefixUsage&) const = default;
};

struct Usage {
  std::vector<PrefixUsage> prefixes;  // In byte order. Keys without a slash have the empty one.
  PrefixUsage unlisted;               // The keys whose prefixes were too many to list.
};

// The result of `count` or `clear`.
struct Tally {
  std::uint64_t count = 0;
  // The commit's, for a `clear` that is its own transaction. For a count of the past, where that
  // is.
  Position version = 0;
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
  std::optional<When> at;             // Outside a transaction: read the past.
  bool stale = false;                 // Outside a transaction: see TransactionOptions::stale.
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
  std::optional<When> at;  // With `read_only`: read the past, which never fails for a conflict.
  // With `read_only`: any node of a cluster may answer, from the commits that have reached it. What
  // it shows is durable and consistent, but may lack the latest.
  bool stale = false;
  IdempotencyOptions idempotency;
};

}  // namespace baton
