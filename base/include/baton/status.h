#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "baton/check.h"
#include "baton/types.h"

namespace baton {

// What went wrong, for programs. The numbers are those of the wire's ErrorCode, which explains
// them.
enum class Code : std::uint8_t {
  kOk = 0,
  kConflict = 1,
  kDeadlock = 2,
  kSnapshotTooOld = 3,
  kLockTimeout = 4,
  kLockBusy = 5,
  kConditionFailed = 6,
  kNotANumber = 7,
  kOutOfRange = 8,
  kInvalidArgument = 9,
  kTooLarge = 10,
  kReadOnly = 11,
  kAborted = 12,
  kOutOfMemory = 13,
  kOverloaded = 14,
  kUnavailable = 15,
  kOutcomeUnknown = 16,
  kHistoryGone = 17,
  kUnauthenticated = 18,
  kPermissionDenied = 19,
  kIoError = 20,
  kCorruption = 21,
  kTooManyIds = 22,
};

// The spelling that users see, such as "SNAPSHOT_TOO_OLD".
std::string_view CodeName(Code code);

// Whether nothing was written, and running the whole transaction again may succeed.
constexpr bool IsRetryable(Code code) {
  return code == Code::kConflict || code == Code::kDeadlock || code == Code::kSnapshotTooOld;
}

// What a failure tells programs beyond its code.
struct FailureDetails {
  // The keys behind a conflict, a deadlock, a lock not had or a failed condition.
  std::vector<std::string> keys;
  // After a conflict or deadlock: opaque, for TransactionOptions::retry_token.
  std::string retry_token;
  // After a failed condition: what the key holds, unless it is absent.
  std::optional<Entry> current;
  // Set if the request needs its cluster's leader, and this node is not that. It has the leader's
  // address, or is empty if there is none that the node knows of.
  std::optional<std::string> leader;
};

// Success, or an expected failure. Immutable, and cheap to copy.
//
// Nearly every function returns one, and nearly all are successes. So it counts its references by
// itself, out of line, where a std::shared_ptr would put that code into every caller.
class [[nodiscard]] Status {
 public:
  Status() = default;
  Status(Code code, std::string message, FailureDetails details = {});
  Status(const Status& other) noexcept : failure_(other.failure_) {
    if (!ok()) Share(failure_);
  }
  Status(Status&& other) noexcept : failure_(std::exchange(other.failure_, nullptr)) {}
  Status& operator=(Status other) noexcept {
    std::swap(failure_, other.failure_);
    return *this;
  }
  ~Status() {
    if (!ok()) Drop(failure_);
  }

  bool ok() const { return failure_ == nullptr; }
  Code code() const { return ok() ? Code::kOk : failure_->code; }
  // One lower-case line that names the object and the cause.
  const std::string& message() const;
  const FailureDetails& details() const;
  // "CODE: message", or "OK".
  std::string ToString() const;

 private:
  struct Failure {
    Code code;
    std::string message;
    FailureDetails details;
    mutable std::atomic<std::size_t> references = 1;
  };

  [[gnu::cold]] static void Share(const Failure* failure) noexcept;
  [[gnu::cold]] static void Drop(const Failure* failure) noexcept;

  const Failure* failure_ = nullptr;
};

// A value, or the failure that prevented it.
template <typename T>
class [[nodiscard]] Result {
 public:
  Result(Status failure) : status_(std::move(failure)) { BATON_CHECK(!status_.ok()); }

  template <typename U = T>
    requires(std::is_convertible_v<U, T> && !std::is_same_v<std::remove_cvref_t<U>, Result>)
  Result(U&& value)  // NOLINT(bugprone-forwarding-reference-overload): constrained above.
      : value_(std::in_place, std::forward<U>(value)) {}

  bool ok() const { return value_.has_value(); }
  const Status& status() const { return status_; }

  T& operator*() & { return *operator->(); }
  const T& operator*() const& { return *operator->(); }
  T&& operator*() && { return std::move(*operator->()); }
  T* operator->() {
    BATON_CHECK(ok());
    return &*value_;
  }
  const T* operator->() const {
    BATON_CHECK(ok());
    return &*value_;
  }

 private:
  Status status_;
  std::optional<T> value_;
};

inline const Status& StatusOf(const Status& status) { return status; }

template <typename T>
const Status& StatusOf(const Result<T>& result) {
  return result.status();
}

}  // namespace baton
