#pragma once

// The parts of a Range that a Txn needs too.

#include <cstdint>
#include <vector>

#include "server/etcd/handlers.h"
#include "txn/common/memory_charge.h"

namespace baton::server::etcd {

// The scan that gives all that the request may need.
ScanOptions ScanFor(const pb::RangeRequest& request);

// Filters, sorts and limits what that scan has found. `total` is the number of keys in the range.
void Shape(const pb::RangeRequest& request, std::vector<Item> items, std::uint64_t total,
           pb::RangeResponse& response);

// From this node's data, with no look at the caller's rights or at who leads.
Answer<pb::RangeResponse> ReadRange(Context& context, const pb::RangeRequest& request);

// Counts the ranges that a Txn has read against its caller's budget, until it has its response.
//
// Threads: the call's worker's.
class ReadsHeld {
 public:
  explicit ReadsHeld(const Caller& caller)
      : bytes_max_(caller.reply_bytes_max), charge_(caller, [this] { return bytes_; }) {}

  Status Add(const pb::RangeResponse& read);

 private:
  const std::uint64_t bytes_max_;
  std::uint64_t bytes_ = 0;
  MemoryCharge charge_;
};

}  // namespace baton::server::etcd
