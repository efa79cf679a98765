#pragma once

// From calls to the wire's requests, and from its responses to callbacks.

#include <chrono>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>

#include "baton/call.h"
#include "proto/request.h"
#include "proto/response.h"

namespace baton::client {

// Whether a standalone request is sent again when its stream ends.
enum class Resending : std::uint8_t {
  kUnlessInDoubt,  // Unless it is a write that may have run.
  kAlways,         // It has an idempotency id.
  kIfAlone,        // Not in a cluster, where its caller knows a better node.
};

// A request, encoded but for its envelope.
struct Request {
  bool writes() const;

  wire::Verb verb = v1::Request::kPing;
  std::string body;
  Status refusal;  // If set, it cannot be sent.
  Resending resend = Resending::kUnlessInDoubt;
  std::chrono::milliseconds id_ttl{0};  // If its idempotency id has a lifetime of its own.
  bool waits_for_server = true;         // As far as it has a timeout.
};

Request GetRequest(std::string_view key, Locking locking, const std::optional<When>& at = {});
Request StaleGetRequest(std::string_view key);
Request MGetRequest(std::span<const std::string> keys, const std::optional<When>& at = {},
                    bool stale = false);
Request WriteRequest(const Operation& write, std::string_view idempotency_id = {},
                     const IdempotencyOptions& idempotency = {});
Request ExpireRequest(std::string key, std::optional<std::chrono::milliseconds> ttl,
                      const ExpireOptions& options = {});
Request ApplyRequest(const OneShot& one_shot);
Request ScanRequest(const ScanOptions& options);
Request CountRequest(const KeyRange& range, const std::optional<When>& at = {});
Request ClearRequest(const KeyRange& range);
Request ClearFromRequest(const std::string& start);
Request ClearAllRequest();
Request BeginRequest(const TransactionOptions& options);
Request GrantRequest(std::chrono::milliseconds ttl);

Status CheckHistoryOptions(const HistoryOptions& options);

// Refuses a negative duration, which the wire would carry as a huge one.
Status CheckDuration(std::string_view name, std::chrono::milliseconds duration);
Status CheckDurations(const Operation& write);

// A caller's callback, if any. A variant holds it as it is, where erasing its type would allocate.
using Reply = std::variant<std::monostate, StatusCallback, Callback<std::optional<Entry>>,
                           Callback<Commit>, Callback<Sum>, Callback<Page>, Callback<Tally>,
                           Callback<OneShotResult>, Callback<LeaseInfo>, Callback<LeasePage>,
                           Callback<Entries>, Callback<Usage>, Callback<std::optional<StoredId>>>;

inline bool IsAwaited(const Reply& reply) { return !std::holds_alternative<std::monostate>(reply); }

// Calls `reply` with what `response` holds.
void Deliver(const Reply& reply, const wire::Response& response);

}  // namespace baton::client
