#pragma once

// Between the wire's messages and the types of base/. Used by the server and the client alike.

#include <chrono>
#include <cstddef>
#include <optional>
#include <string>

#include "base/one_shot.h"
#include "base/status.h"
#include "base/types.h"
#include "base/units.h"
#include "baton/v1/baton.pb.h"

namespace baton::wire {

// The largest message that a server accepts. One beyond it would end its whole stream.
inline constexpr std::size_t kRequestMessageBytesMax = 8 * kMiB;

// Both ends start a new batch rather than grow one past this. A larger entry travels alone.
inline constexpr std::size_t kBatchBytesTarget = kMiB;

// A client pings this often, and either end gives up on a peer that stays silent for as long again.
inline constexpr int kKeepaliveMs = 10'000;

Result<std::chrono::milliseconds> DurationFromWire(std::uint64_t milliseconds);
Result<Locking> FromWire(v1::Locking locking);

// For any response with `expires_at_ms` and `ttl_ms`. What is left is reckoned as it leaves.
std::uint64_t MillisecondsLeft(UnixMillis expires_at);

template <typename Message>
void SetLifetime(const Lifetime& lifetime, Message& message) {
  if (!lifetime) return;
  message.set_expires_at_ms(lifetime.expires_at);
  message.set_ttl_ms(MillisecondsLeft(lifetime.expires_at));
}

template <typename Message>
Lifetime LifetimeOf(const Message& message) {
  return {message.expires_at_ms(), std::chrono::milliseconds(message.ttl_ms())};
}

v1::GetResponse ToWire(std::optional<Entry> entry);
std::optional<Entry> FromWire(v1::GetResponse&& response);

v1::Error ToWire(const Status& failure);
Status FromWire(const v1::Error& error);

v1::Range ToWire(const KeyRange& range);
KeyRange FromWire(const v1::Range& range);

v1::ScanRequest ToWire(const ScanOptions& options);
Result<ScanOptions> FromWire(const v1::ScanRequest& request);

v1::ScanResponse ToWire(Page page);
Page FromWire(v1::ScanResponse&& response);

v1::WatchResponse ToWire(Changes changes);
Changes FromWire(v1::WatchResponse&& response);

v1::BeginRequest ToWire(const TransactionOptions& options);
Result<TransactionOptions> FromWire(const v1::BeginRequest& request);

// Each fills the message of its operation's kind. Idempotency ids are left to the caller.
void ToWire(Operation&& put, v1::PutRequest& request);
void ToWire(Operation&& deletion, v1::DeleteRequest& request);
void ToWire(Operation&& add, v1::AddRequest& request);
void ToWire(Operation&& expiry, v1::ExpireRequest& request);
Result<Operation> FromWire(v1::PutRequest&& request);
Result<Operation> FromWire(v1::DeleteRequest&& request);
Result<Operation> FromWire(v1::AddRequest&& request);
Result<Operation> FromWire(v1::ExpireRequest&& request);

v1::ApplyRequest ToWire(OneShot one_shot);
Result<OneShot> FromWire(v1::ApplyRequest&& request);

v1::ApplyResponse ToWire(OneShotResult result);
OneShotResult FromWire(v1::ApplyResponse&& response);

}  // namespace baton::wire
