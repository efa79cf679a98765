#pragma once

// From calls to the wire's requests, and from its responses to callbacks.

#include <chrono>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "baton/v1/baton.pb.h"
#include "client/call.h"

namespace baton::client {

v1::Request GetRequest(std::string key, Locking locking);
v1::Request WriteRequest(Operation write, std::string idempotency_id = {});
v1::Request ExpireRequest(std::string key, std::optional<std::chrono::milliseconds> ttl);
v1::Request ScanRequest(const ScanOptions& options);
v1::Request CountRequest(const KeyRange& range);
v1::Request ClearRequest(const KeyRange& range);

inline bool Writes(const v1::Request& request) {
  return request.has_put() || request.has_delete_() || request.has_add() || request.has_expire() ||
         request.has_apply() || request.has_clear();
}

// Refuses a negative duration, which the wire would carry as a huge one.
Status CheckDurations(const v1::Request& request);
Status CheckDuration(std::string_view name, std::chrono::milliseconds duration);

// A caller's callback, if any. A variant holds it as it is, where erasing its type would allocate.
using Reply =
    std::variant<std::monostate, StatusCallback, Callback<std::optional<Entry>>, Callback<Commit>,
                 Callback<Sum>, Callback<Page>, Callback<Tally>, Callback<OneShotResult>>;

inline bool IsAwaited(const Reply& reply) { return !std::holds_alternative<std::monostate>(reply); }

// Calls `reply` with what `response` holds, moving from it.
void Deliver(const Reply& reply, v1::Response& response);

// The response that the server would give for `failure`.
v1::Response FailureResponse(const Status& failure);

}  // namespace baton::client
