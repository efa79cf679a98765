#pragma once

#include <stop_token>

#include "base/error.h"
#include "base/task.h"
#include "txn/transaction.h"

namespace baton {

// Runs `read(transaction)` in a read-only transaction that keeps to `range`, and never fails for a
// conflict. It tries without a fence first, since that costs a sync and conflicts are rare.
//
// Threads: `executor`, which alone may stop it.
template <typename T, typename Read>
Task<Result<T>> ReadOnce(Database& database, KeyRange range, TransactionOptions options,
                         Executor& executor, std::stop_token stop, Read read) {
  for (;; options.deferrable = true) {
    Transaction transaction(database, executor);
    transaction.ConfineTo(range);
    const std::stop_callback on_stop(
        stop, [&transaction] { transaction.Cancel("the request was cancelled"); });
    BATON_CO_TRY(co_await transaction.Begin(options));
    Result<T> result = co_await read(transaction);
    if (options.deferrable || result.status().code() != Code::kConflict) co_return result;
  }
}

}  // namespace baton
