#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/units.h"
#include "baton/status.h"
#include "proto/request.h"

namespace baton::server {

// An Apply beyond this may take more than a millisecond or two to decode and check.
inline constexpr std::size_t kBulkyBytes = 64 * kKiB;

// A page is gathered a turn at a time, while others are too.
inline constexpr std::size_t kPageWeightBytes = kMiB;

// A request, decoded but for a bulky Apply, which is left for another thread.
//
// Invariant: unless it is refused, `arguments` are of its verb's kind.
struct Incoming : wire::Envelope {
  // Fails only if it is no Request at all.
  Status Decode(std::string_view request);
  // For a unary call, once `verb` is set.
  void DecodeBody(std::string_view body);

  // Sets `kept_bytes`, once the arguments are decoded.
  void Weigh();

  // The one key that it reads or writes, if it is of that kind.
  std::string_view key() const;

  // What holding on to it costs, with its coroutines. A standalone one is running all the while.
  std::size_t weight() const { return waiting_weight() + (transaction == 0 ? walk_weight() : 0); }
  // Likewise while it waits for a lock. This outlasts the arguments.
  std::size_t waiting_weight() const { return kKiB + kept_bytes; }
  // What running it may take, for as long as it goes a turn at a time.
  std::size_t walk_weight() const;

  wire::Arguments arguments;
  std::string bulky_apply;
  std::size_t body_bytes = 0;
  std::size_t kept_bytes = 0;  // What its contents take.
  bool resent = false;
  Status refusal;  // If set, the answer.
};

}  // namespace baton::server
