#pragma once

// What the retry loop takes and gives: see Client::Run.

#include <chrono>
#include <functional>
#include <optional>

#include "baton/call.h"
#include "baton/status.h"
#include "baton/transaction.h"
#include "baton/types.h"

namespace baton::client {

struct RunOptions {
  TransactionOptions transaction;
  int retries_max = 100;  // After failures that are IsRetryable, and changes of leader.
  // With an idempotency id: how long to keep trying to learn the outcome of an unanswered commit.
  // By default until `timeout`, or without one the longer of 30 seconds and the client's.
  std::optional<std::chrono::milliseconds> settle_timeout;
  std::chrono::milliseconds timeout{0};  // For all tries together, as in Begin.
  CallOptions commit;
};

struct RunResult {
  Result<Commit> commit;
  int retries = 0;  // How many times the function ran again.
};

// The work of one try. OK commits it; anything else rolls it back. It must not end the transaction
// itself, and since it may run again, should have no other effects.
using Body = std::function<Status(Transaction&)>;

// The same, but it passes its Status to `finish`, from any thread. The transaction lives as long as
// any copy of `finish`. Only the first call of `finish` counts.
using AsyncBody = std::function<void(Transaction&, StatusCallback finish)>;

}  // namespace baton::client
