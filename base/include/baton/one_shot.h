#pragma once

// A whole transaction described as data, so that it takes one trip and cannot conflict.

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "baton/types.h"

namespace baton {

// Limits on a counter. Both are included.
struct Bounds {
  std::optional<std::int64_t> min;
  std::optional<std::int64_t> max;

  bool Allow(std::int64_t value) const {
    return value >= min.value_or(value) && value <= max.value_or(value);
  }
};

struct OneShot;

struct Operation {
  // Those after kExpire are for one-shots alone.
  enum class Kind : std::uint8_t {
    kGet,
    kPut,
    kDelete,
    kAdd,
    kExpire,
    kScan,
    kCount,
    kClear,
    kNested,
    kFail,
  };

  Kind kind = Kind::kGet;
  std::string key;
  std::string value;                   // Put, or the reason of a fail.
  std::int64_t delta = 0;              // Add.
  Bounds bounds;                       // Add: on the sum.
  bool if_absent = false;              // Put.
  std::optional<Position> if_version;  // Put, delete or expire. An absent key has version 0.
  // Put, in a one-shot: the index of an earlier add, whose zero-padded sum ends the key.
  std::optional<std::uint32_t> suffix_from;
  // Put, expire, or an add that creates its counter: the key's lifetime. 0 for none.
  std::chrono::milliseconds ttl{0};
  UnixMillis expires_at = 0;           // Put, instead of `ttl`.
  LeaseId lease = 0;                   // Put, instead of either: the key ends with this lease.
  std::chrono::milliseconds delay{0};  // Put: for so long, `skip locked` passes over the key.
  // Put, in a one-shot: leave the key's value as it is, or its lease and lifetime. It must exist.
  bool keep_value = false;
  bool keep_lifetime = false;
  // Put: the commit's version, in 20 digits, ends the key. No read of that commit's own sees it.
  bool append_version = false;
  bool reverse = false;     // Scan.
  bool keys_only = false;   // Scan.
  std::uint64_t limit = 0;  // Scan. 0 for none.
  KeyRange range;           // Scan, count or clear.
  std::shared_ptr<const OneShot> nested;

  // Whether it writes `key`, and so can also stand alone or in a transaction.
  bool writes_key() const { return kind >= Kind::kPut && kind <= Kind::kExpire; }
  bool has_range() const { return kind >= Kind::kScan && kind <= Kind::kClear; }

  static Operation Get(std::string key) { return {.kind = Kind::kGet, .key = std::move(key)}; }
  static Operation Put(std::string key, std::string value) {
    return {.kind = Kind::kPut, .key = std::move(key), .value = std::move(value)};
  }
  static Operation Append(std::string prefix, std::string value) {
    Operation put = Put(std::move(prefix), std::move(value));
    put.append_version = true;
    return put;
  }
  static Operation Delete(std::string key) {
    return {.kind = Kind::kDelete, .key = std::move(key)};
  }
  static Operation Add(std::string key, std::int64_t delta, Bounds bounds = {}) {
    return {.kind = Kind::kAdd, .key = std::move(key), .delta = delta, .bounds = bounds};
  }
  // A `ttl` of 0 takes the lifetime away.
  static Operation Expire(std::string key, std::chrono::milliseconds ttl) {
    return {.kind = Kind::kExpire, .key = std::move(key), .ttl = ttl};
  }
  static Operation Scan(KeyRange range, std::uint64_t limit = 0) {
    return {.kind = Kind::kScan, .limit = limit, .range = std::move(range)};
  }
  static Operation Count(KeyRange range) {
    return {.kind = Kind::kCount, .range = std::move(range)};
  }
  static Operation Clear(KeyRange range) {
    return {.kind = Kind::kClear, .range = std::move(range)};
  }
  // It has no idempotency id of its own.
  static Operation Nested(OneShot nested);
  // Fails the whole one-shot with CONDITION_FAILED.
  static Operation Fail(std::string reason) {
    return {.kind = Kind::kFail, .value = std::move(reason)};
  }
};

// How what a key has must compare with what a condition gives. Values compare as bytes.
enum class Comparison : std::uint8_t { kEqual, kNotEqual, kLess, kAtMost, kGreater, kAtLeast };

// An absent key has 0 for its version and the numbers of its Metadata, and fails every comparison
// of its value.
struct Condition {
  enum class Kind : std::uint8_t {
    kExists,
    kAbsent,
    kVersion,
    kValue,
    kCounter,
    kCreated,
    kWrites,
    kLease,
  };

  Kind kind = Kind::kExists;
  std::string key;
  Position version = 0;  // Or whichever other number it compares.
  std::string value;
  Bounds bounds;
  Comparison comparison = Comparison::kEqual;
  std::optional<KeyRange> range;  // In place of `key`.

  static Condition Exists(std::string key) {
    return {.kind = Kind::kExists, .key = std::move(key)};
  }
  static Condition Absent(std::string key) {
    return {.kind = Kind::kAbsent, .key = std::move(key)};
  }
  static Condition Version(std::string key, Position version, Comparison is = Comparison::kEqual) {
    return {.kind = Kind::kVersion, .key = std::move(key), .version = version, .comparison = is};
  }
  static Condition Value(std::string key, std::string value, Comparison is = Comparison::kEqual) {
    return {
        .kind = Kind::kValue, .key = std::move(key), .value = std::move(value), .comparison = is};
  }
  static Condition Counter(std::string key, Bounds bounds) {
    return {.kind = Kind::kCounter, .key = std::move(key), .bounds = bounds};
  }
  static Condition Created(std::string key, Position created, Comparison is = Comparison::kEqual) {
    return {.kind = Kind::kCreated, .key = std::move(key), .version = created, .comparison = is};
  }
  static Condition Writes(std::string key, std::uint64_t writes,
                          Comparison is = Comparison::kEqual) {
    return {.kind = Kind::kWrites, .key = std::move(key), .version = writes, .comparison = is};
  }
  static Condition Lease(std::string key, LeaseId lease, Comparison is = Comparison::kEqual) {
    return {.kind = Kind::kLease, .key = std::move(key), .version = lease, .comparison = is};
  }
  // Holds if `test`, whose key is empty, does for every key in the range. A range without keys
  // counts as one absent key.
  static Condition ForAll(KeyRange range, Condition test) {
    test.range = std::move(range);
    return test;
  }
};

// If all conditions hold, `operations` run, and otherwise `else_operations`. Each sees those before
// it, while all conditions, nested ones too, see the data as it was before the request. If an
// operation fails, nothing is written.
struct OneShot {
  static constexpr int kDepthMax = 32;  // Of nesting.

  std::vector<Condition> conditions;
  std::vector<Operation> operations;
  std::vector<Operation> else_operations;
  std::string idempotency_id;
  IdempotencyOptions idempotency;
  std::optional<std::string> result;  // To store with the id, whether or not the conditions hold.
};

inline Operation Operation::Nested(OneShot nested) {
  return {.kind = Kind::kNested, .nested = std::make_shared<const OneShot>(std::move(nested))};
}

struct OperationResult {
  std::optional<std::string> value;  // What a get found, or an add's sum in decimal.
  Position version = 0;              // The key's, after this operation.
  std::string key;                   // The whole key of a put with a suffix or a version.
  Lifetime lifetime;                 // The key's, after this operation.
  Metadata metadata;                 // Of what a get found.
  std::vector<Item> items;           // What a scan found.
  std::uint64_t count = 0;           // The keys that a count found, or a clear deleted.
  // Of a nested one-shot, as in OneShotResult.
  bool succeeded = false;
  std::vector<OperationResult> results;

  bool operator==(const OperationResult& other) const {
    return value == other.value && version == other.version && key == other.key &&
           lifetime == other.lifetime && items == other.items && count == other.count &&
           succeeded == other.succeeded && results == other.results;
  }
};

struct OneShotResult {
  bool succeeded = true;  // Whether the conditions held.
  Commit commit;
  std::vector<OperationResult> results;  // One for each operation that ran.
};

}  // namespace baton
