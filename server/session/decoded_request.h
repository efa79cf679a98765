#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "base/units.h"
#include "baton/status.h"
#include "proto/request.h"

namespace baton::server {

// An Apply beyond this may take more than a millisecond or two to decode and check.
inline constexpr std::size_t kLargeApplyBytes = 64 * kKiB;

// Reserved for one page of a scan. Many pages can be half built at once, since scans take turns.
inline constexpr std::size_t kPageMemoryBytes = kMiB;

// One request of a client, and estimates of the memory that it takes. A large Apply stays encoded
// in `large_apply`, for a background thread to decode.
//
// Threads:   whichever runs the request.
// Invariant: unless it is refused, `arguments` are of its verb's kind.
struct DecodedRequest : wire::Envelope {
  // Fails only if it is no Request at all.
  Status Decode(std::string_view request);
  // For a unary call, once `verb` is set.
  void DecodeBody(std::string_view body);

  // Sets `payload_bytes`, once the arguments are decoded.
  void EstimateMemory();

  // The one key that it reads or writes, if it is of that kind.
  std::string_view key() const;

  // Whether its reply may hold a whole page of values.
  bool reads_page() const { return verb == v1::Request::kScan || verb == v1::Request::kMget; }

  // What to charge for the request when it is accepted, its coroutines included. A standalone scan
  // starts at once, so its page is charged too.
  std::size_t memory_bytes() const {
    return waiting_bytes() + (transaction == 0 ? scan_bytes() : 0);
  }
  // What to charge while it waits for a lock. Still valid once `arguments` have been moved from.
  std::size_t waiting_bytes() const { return kKiB + payload_bytes; }
  // What to reserve while it works on a range or on many keys, reads the past, lists leases or
  // looks up an id. 0 for other requests.
  std::size_t scan_bytes() const;

  wire::Arguments arguments;
  std::string large_apply;
  std::size_t body_bytes = 0;     // As it was encoded.
  std::size_t payload_bytes = 0;  // What its arguments take once decoded.
  bool resent = false;            // The client sent it again, because it had been shed.
  Status refusal;                 // If not ok, the request does not run and fails with this.
};

}  // namespace baton::server
