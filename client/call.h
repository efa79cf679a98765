#pragma once

// What calls take and give, beyond the types of base/.

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>

#include "base/one_shot.h"
#include "base/status.h"
#include "base/types.h"

namespace baton::client {

// A callback runs exactly once, on one of the client's I/O threads, and never inside the call that
// took it. It may make asynchronous calls, which leave in one batch with those of its neighbours.
// It must not block or throw; a blocking call from it fails with INVALID_ARGUMENT.
template <typename T>
using Callback = std::function<void(Result<T>)>;
using StatusCallback = std::function<void(Status)>;

// Ways to end a call's wait for a lock. A call that has its locks finishes regardless, so its
// result always tells what happened.
struct CallOptions {
  std::chrono::milliseconds timeout{0};  // Then LOCK_TIMEOUT. 0 leaves the limit on each wait.
  std::stop_token stop;                  // ABORTED once a stop is requested, from any thread.
};

// An `idempotency_id` makes a write safe to repeat after OUTCOME_UNKNOWN: the repeat writes nothing
// and gets the first answer.
struct PutOptions {
  bool if_absent = false;
  std::optional<Position> if_version;  // An absent key has version 0.
  std::string idempotency_id;
  CallOptions call;
};

struct DeleteOptions {
  std::optional<Position> if_version;
  std::string idempotency_id;
  CallOptions call;
};

struct AddOptions {
  Bounds bounds;  // On the sum.
  std::string idempotency_id;
  CallOptions call;
};

// The result of an `add` that is its own transaction.
struct Sum {
  std::int64_t value = 0;
  Commit commit;
};

}  // namespace baton::client
