#pragma once

// The methods of the Admin service that look into this one server. Each shows `admin` only what it
// has the right to see.
//
// Threads: a transaction may be touched only on its worker's thread, so these move from worker to
//          worker, and may end on any.

#include "base/task.h"
#include "baton/status.h"
#include "baton/v1/admin.pb.h"
#include "server/session/worker.h"

namespace baton::server {

Task<Result<v1::StatusResponse>> ReportStatus(const Workers& workers, const Principal& admin,
                                              const v1::StatusRequest& request);
Task<Result<v1::LocksResponse>> ListLocks(const Workers& workers, const Principal& admin,
                                          const v1::LocksRequest& request);
Task<Result<v1::TransactionsResponse>> ListTransactions(const Workers& workers,
                                                        const Principal& admin,
                                                        const v1::TransactionsRequest& request);
Task<Result<v1::WaitsResponse>> ListWaits(const Workers& workers, const Principal& admin,
                                          const v1::WaitsRequest& request);
Task<Result<v1::CancelResponse>> CancelTransaction(const Workers& workers, const Principal& admin,
                                                   const v1::CancelRequest& request);

}  // namespace baton::server
