#pragma once

// From a request to the engine and back. Every kind of call comes through here.

#include "base/status.h"
#include "base/task.h"
#include "baton/v1/baton.pb.h"
#include "server/decoding.h"
#include "txn/caller.h"

namespace baton {

class Transaction;

namespace server {

class Admission;

// A page is gathered a turn at a time, while others are too.
inline constexpr std::size_t kPageWeightBytes = kMiB;

// What running a request may take, for as long as it goes a turn at a time. A count gathers
// nothing, but each that is under way makes the others slower.
inline std::size_t WalkWeightOf(const v1::Request& request) {
  if (request.has_count() || request.has_clear()) return kPageWeightBytes;
  if (!request.has_scan() || request.scan().wait_ms() != 0) return 0;
  const std::uint64_t limit = request.scan().limit();
  return limit == 0 || limit > kPageWeightBytes / kKiB ? kPageWeightBytes : limit * kKiB;
}

// What holding on to a request costs, with its coroutines. A standalone one is running all the
// while.
inline std::size_t WeightOf(const Incoming& incoming) {
  const v1::Request& request = incoming.request;
  const v1::ApplyRequest& apply = request.apply();
  const std::size_t keys = request.begin().lock_keys_size() + apply.conditions_size() +
                           apply.operations_size() + apply.else_operations_size();
  // Of one that is still encoded, the keys can only be guessed.
  return kKiB + incoming.bytes + 256 * keys + 8 * incoming.bulky_apply.size() +
         (request.transaction() == 0 ? WalkWeightOf(request) : 0);
}

// Counts a request that has been answered, and logs a standalone one that was slow.
void RecordAnswer(Admission& call, const v1::Request& request, const Status& status,
                  Instant arrived);

// Both move from the request, and fill in the response's result only on success. The request has
// been authorized, but for a bulky Apply.

Task<Status> HandleStandalone(Admission& call, Incoming& incoming, const Caller& caller,
                              v1::Response& response);

// `begin` is taken to be the transaction's first request. `rollback` is the session's business.
Task<Status> HandleInTransaction(Transaction& transaction, v1::Request& request,
                                 v1::Response& response);

Result<ScanOptions> StandaloneScan(const v1::ScanRequest& request);

}  // namespace server
}  // namespace baton
