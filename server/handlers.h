#pragma once

// From a request to the engine and back. Every kind of call comes through here.

#include "base/status.h"
#include "base/task.h"
#include "baton/v1/baton.pb.h"
#include "txn/caller.h"

namespace baton {

class Database;
class Transaction;

namespace server {

// Both move from the request, and fill in the response's result only on success.

Task<Status> HandleStandalone(Database& database, v1::Request& request, const Caller& caller,
                              v1::Response& response);

// `begin` is taken to be the transaction's first request. `rollback` is the session's business.
Task<Status> HandleInTransaction(Transaction& transaction, v1::Request& request,
                                 v1::Response& response);

Result<ScanOptions> StandaloneScan(const v1::ScanRequest& request);

}  // namespace server
}  // namespace baton
