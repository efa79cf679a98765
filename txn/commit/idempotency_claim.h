#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "baton/one_shot.h"
#include "baton/status.h"
#include "txn/commit/fingerprint.h"
#include "txn/commit/idempotency_table.h"
#include "txn/common/locked_key.h"

namespace baton {

// One request's use of an idempotency id, for one-shots and transactions alike.
//
// The id is a key in KeySpace::kIdempotency. The request locks it before any other key, and then
// calls Open. If the id is new, the request's answer is written to it in the same commit as the
// request's own writes, so the answer is stored exactly if they are. A concurrent repeat simply
// queues for the lock, and then finds that answer.
//
// Threads: one at a time.
class IdempotencyClaim {
 public:
  enum class Kind : std::uint8_t { kOneShot, kTransaction };

  IdempotencyClaim(const IdempotencyTable& table, Kind kind, std::string_view principal,
                   std::string_view id, const IdempotencyOptions& options);

  const std::string& key() const { return key_; }

  // Looks the id up, now that `record` is locked. Fails with TOO_MANY_IDS if it is new and there is
  // no room for it.
  Status Open(Record& record);

  // Takes in a request of a transaction, and gives the fingerprint to which its arguments are to be
  // added. Gives null after the first read, since what follows may depend on the data, and always
  // if the caller has given a fingerprint.
  Fingerprint* AddRequest(std::string_view name, bool is_read);
  void AddRequest(const OneShot& request);

  // For a new id, until Release.
  bool is_held() const { return record_ != nullptr; }
  LockedKey WriteAnswer(const Result<OneShotResult>& answer) const;
  void Release() { record_ = nullptr; }  // When its lock is.

  // For an id that has been used. Nothing may be told of that before first_version() is durable.
  bool is_repeat() const { return first_.has_value(); }
  Position first_version() const { return first_version_; }
  // Both fail with INVALID_ARGUMENT if the id was used for something else. The first goes by what
  // is known before any request has been added.
  Status CheckSameStart() const;
  Status CheckSameRequest() const;
  const Result<OneShotResult>& first_answer() const { return first_->answer; }
  Result<Commit> first_commit() const;

  // What a transaction's commit is to store.
  const std::optional<std::string>& result() const { return result_; }
  void set_result(std::string result) { result_ = std::move(result); }

  std::size_t footprint_bytes() const { return first_bytes_ + (result_ ? result_->size() : 0); }

 private:
  const IdempotencyTable& table_;
  const Kind kind_;
  const std::string key_;
  const std::chrono::milliseconds ttl_;
  const bool fingerprint_is_given_;
  Fingerprint fingerprint_;
  bool fingerprint_complete_ = fingerprint_is_given_;
  std::optional<std::string> result_;
  Record* record_ = nullptr;
  std::optional<IdempotencyRecord> first_;
  Position first_version_ = 0;
  std::size_t first_bytes_ = 0;
};

}  // namespace baton
