#pragma once

// From a request to the engine and back. Every kind of call comes through here.

#include <optional>

#include "base/task.h"
#include "baton/status.h"
#include "proto/response.h"
#include "server/incoming.h"
#include "txn/common/caller.h"

namespace baton {

class Database;
class Transaction;

namespace server {

class Admission;

// Both move from the request, and set `answer`, which counts only on success. The request has been
// authorized, but for a bulky Apply.

Task<Status> HandleStandalone(Admission& call, Incoming& request, const Caller& caller,
                              wire::Answer& answer);

// `begin` is taken to be the transaction's first request. `rollback` is the session's business.
Task<Status> HandleInTransaction(Transaction& transaction, Incoming& request, wire::Answer& answer);

// A standalone put, delete or add that has been made without waiting, and not yet synced.
struct PromptWrite {
  Position version;
  wire::Answer answer;
};

// Both give nothing, and leave the request as it is, if that needs HandleStandalone.
std::optional<wire::Answer> TryGet(Admission& call, const Incoming& request);
std::optional<PromptWrite> TryWrite(Database& database, const Incoming& request);

Status CheckStandalone(const ScanOptions& scan);

// Counts a request that has been answered, and logs a standalone one that was slow. Returns the
// time.
Instant RecordAnswer(Admission& call, const wire::Envelope& request, const Status& status,
                     Instant arrived);

}  // namespace server
}  // namespace baton
