#include "baton/status.h"

#include <array>

namespace baton {

std::string_view CodeName(Code code) {
  static constexpr auto kNames = std::to_array<std::string_view>({
      "OK",          "CONFLICT",         "DEADLOCK",     "SNAPSHOT_TOO_OLD", "LOCK_TIMEOUT",
      "LOCK_BUSY",   "CONDITION_FAILED", "NOT_A_NUMBER", "OUT_OF_RANGE",     "INVALID_ARGUMENT",
      "TOO_LARGE",   "READ_ONLY",        "ABORTED",      "OUT_OF_MEMORY",    "OVERLOADED",
      "UNAVAILABLE", "OUTCOME_UNKNOWN",  "HISTORY_GONE", "UNAUTHENTICATED",  "PERMISSION_DENIED",
      "IO_ERROR",    "CORRUPTION",       "TOO_MANY_IDS",
  });
  const auto index = static_cast<std::size_t>(code);
  return index < kNames.size() ? kNames[index] : "UNKNOWN";  // From a newer server.
}

Status::Status(Code code, std::string message, FailureDetails details)
    : failure_(new Failure{code, std::move(message), std::move(details)}) {
  BATON_CHECK(code != Code::kOk);
}

void Status::Share(const Failure* failure) noexcept {
  failure->references.fetch_add(1, std::memory_order_relaxed);
}

void Status::Drop(const Failure* failure) noexcept {
  if (failure->references.fetch_sub(1, std::memory_order_acq_rel) == 1) delete failure;
}

const std::string& Status::message() const {
  static const std::string kNone;
  return ok() ? kNone : failure_->message;
}

const FailureDetails& Status::details() const {
  static const FailureDetails kNone;
  return ok() ? kNone : failure_->details;
}

std::string Status::ToString() const {
  std::string text(CodeName(code()));
  if (!ok()) text.append(": ").append(message());
  return text;
}

}  // namespace baton
