#pragma once

// The Admin service. Transactions belong to their workers' threads, so these visit each worker in
// turn, and may end on any. Each shows `admin` only what it has the right to.

#include "base/task.h"
#include "baton/status.h"
#include "baton/v1/admin.pb.h"
#include "server/worker.h"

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
