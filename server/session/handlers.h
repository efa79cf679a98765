#pragma once

// Turns a decoded request into a call of the engine, and the result into an answer. Streams and
// unary calls both come through here.
//
// Threads: the call's worker's, where every task also ends. A large Apply runs elsewhere meanwhile.

#include <optional>

#include "base/task.h"
#include "baton/status.h"
#include "proto/response.h"
#include "server/session/decoded_request.h"
#include "txn/common/caller.h"
#include "txn/one_shot.h"

namespace baton {

class Transaction;

namespace server {

class CallContext;

// These two move from the request, and set `answer`, which is valid only on success. The caller has
// authorized the request, except for a large Apply, which is authorized once it is decoded.

// `fast_path` says whether the caller has already tried TryWrite, below.
Task<Status> HandleStandalone(CallContext& call, DecodedRequest& request, const Caller& caller,
                              FastPath fast_path, wire::Answer& answer);

// `begin` is taken to be the transaction's first request. `rollback` is the session's business.
Task<Status> HandleInTransaction(Transaction& transaction, DecodedRequest& request,
                                 wire::Answer& answer);

// In place of HandleInTransaction, for a request that cannot run.
Task<Status> RefuseInTransaction(Transaction& transaction, const wire::Envelope& request,
                                 const Status& cause, wire::Answer& answer);

// Call once an answer has been encoded, so that its memory can serve the next.
void RecycleAnswer(wire::Answer& answer);

// A standalone write that was applied without waiting. Its answer may be sent only once `version`
// is durable.
struct UnsyncedWrite {
  wire::Answer ToAnswer() const {
    if (!sum) return Commit{version};
    return wire::Added{sum, {version}, lifetime};
  }

  Position version;
  // Of an add.
  std::optional<std::int64_t> sum;
  Lifetime lifetime;
};

// The fast paths, which never wait. They give nothing, and leave the request as it is, if it needs
// HandleStandalone. In a cluster, a get of the present needs the lead to be confirmed first.
bool IsGetOfPresent(const DecodedRequest& request);
std::optional<wire::Answer> TryGet(CallContext& call, const DecodedRequest& request);
std::optional<UnsyncedWrite> TryWrite(CallContext& call, const DecodedRequest& request);

// Refuses a scan that needs a transaction.
Status CheckStandalone(const ScanOptions& scan);

// Counts a request that has been answered, and logs a standalone one that was slow.
void RecordAnswer(CallContext& call, const wire::Envelope& request, const Status& status,
                  Instant arrived, Instant now = Clock::System().Now());

}  // namespace server
}  // namespace baton
