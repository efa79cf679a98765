#pragma once

// A whole transaction described as data, so that it takes one trip and cannot conflict.

#include <chrono>
#include <cstdint>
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

struct Operation {
  enum class Kind : std::uint8_t { kGet, kPut, kDelete, kAdd, kExpire };

  Kind kind = Kind::kGet;
  std::string key;
  std::string value;                   // Put.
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

  static Operation Get(std::string key) { return {.kind = Kind::kGet, .key = std::move(key)}; }
  static Operation Put(std::string key, std::string value) {
    return {.kind = Kind::kPut, .key = std::move(key), .value = std::move(value)};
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
};

struct Condition {
  enum class Kind : std::uint8_t { kExists, kAbsent, kVersion, kValue, kCounter };

  Kind kind = Kind::kExists;
  std::string key;
  Position version = 0;
  std::string value;
  Bounds bounds;

  static Condition Exists(std::string key) {
    return {.kind = Kind::kExists, .key = std::move(key)};
  }
  static Condition Absent(std::string key) {
    return {.kind = Kind::kAbsent, .key = std::move(key)};
  }
  static Condition Version(std::string key, Position version) {
    return {.kind = Kind::kVersion, .key = std::move(key), .version = version};
  }
  static Condition Value(std::string key, std::string value) {
    return {.kind = Kind::kValue, .key = std::move(key), .value = std::move(value)};
  }
  static Condition Counter(std::string key, Bounds bounds) {
    return {.kind = Kind::kCounter, .key = std::move(key), .bounds = bounds};
  }
};

// If all conditions hold, `operations` run, and otherwise `else_operations`. Each sees those before
// it. If one fails, nothing is written.
struct OneShot {
  std::vector<Condition> conditions;
  std::vector<Operation> operations;
  std::vector<Operation> else_operations;
  std::string idempotency_id;
};

struct OperationResult {
  std::optional<std::string> value;  // What a get found, or an add's sum in decimal.
  Position version = 0;              // The key's, after this operation.
  std::string key;                   // The whole key of a put with a suffix.
  Lifetime lifetime;                 // The key's, after this operation.
  Metadata metadata;                 // Of what a get found.

  bool operator==(const OperationResult& other) const {
    return value == other.value && version == other.version && key == other.key &&
           lifetime == other.lifetime;
  }
};

struct OneShotResult {
  bool succeeded = true;  // Whether the conditions held.
  Commit commit;
  std::vector<OperationResult> results;  // One for each operation that ran.
};

}  // namespace baton
