#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

namespace baton::server {

// What clients can use up. Those from kTransactionBytes on are in bytes, and the others are counts.
enum class Resource : std::uint8_t {
  kCalls,
  kHealthWatches,  // And other calls that stay open without a token.
  kTransactions,
  kTransactionBytes,  // Held by open transactions.
  kBufferBytes,       // Requests in flight, and replies not yet sent.
  kReplyBytes,        // The part of the buffers that is replies, or is about to be.
  kWaitingBytes,      // Requests that wait for locks, with their payloads.
  // What is left of shed requests, and those of a transaction's waiting requests that are small or
  // cannot be shed.
  kPlaceholderBytes,
  kCount,
};

template <typename T>
struct PerResource : std::array<T, static_cast<std::size_t>(Resource::kCount)> {
  T& of(Resource resource) { return (*this)[static_cast<std::size_t>(resource)]; }
  const T& of(Resource resource) const { return (*this)[static_cast<std::size_t>(resource)]; }
};

// How much of each resource the whole server uses, as the QuotaPools have published it. Any thread.
using Usage = PerResource<std::atomic<std::int64_t>>;

}  // namespace baton::server
