#pragma once

// What calls take and give, beyond the types of base/.

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>

#include "baton/one_shot.h"
#include "baton/status.h"
#include "baton/types.h"

namespace baton::client {

// A callback runs exactly once, on one of the client's I/O threads, and never inside the call that
// took it. It may make asynchronous calls, which leave in one batch with those of its neighbours.
// It must not block or throw; a blocking call from it fails with INVALID_ARGUMENT.
template <typename T>
using Callback = std::function<void(Result<T>)>;
using StatusCallback = std::function<void(Status)>;

struct CallOptions {
  // The call ends by then, whatever the server does: with OUTCOME_UNKNOWN if it is a write or
  // commit that was sent, and otherwise with UNAVAILABLE. Until then it waits for a server that is
  // away, if that is safe. The server is told to end a wait for a lock a tenth sooner. A scan,
  // history or backup has this long for each page.
  // 0 for ClientOptions::timeout.
  std::chrono::milliseconds timeout{0};

  // These two leave the decision to the server, so the result always tells what happened: a call
  // that has its locks finishes regardless.
  std::chrono::milliseconds lock_timeout{0};  // Then LOCK_TIMEOUT. 0 leaves the limit on each wait.
  // Ends a wait for a lock with ABORTED, from any thread.
  // It also ends a standalone cursor, a watch or a backup.
  std::stop_token stop;
};

struct MGetOptions {
  std::optional<When> at;  // Read the past.
  bool stale = false;      // As Client::GetStale.
  CallOptions call;
};

struct UsageOptions {
  KeyRange range;
  // Each key counts under its start through this many slashes, or through its last if it has fewer.
  // 0 for one more than the range's own prefix has.
  std::uint32_t depth = 0;
};

// An `idempotency_id` makes a write safe to repeat after OUTCOME_UNKNOWN: the repeat writes nothing
// and gets the first answer.
struct PutOptions {
  bool if_absent = false;
  std::optional<Position> if_version;  // An absent key has version 0.
  std::string idempotency_id;
  // At most one of these two and `lease`. With none, the key has no lifetime, whatever it had
  // before.
  std::chrono::milliseconds ttl{0};
  UnixMillis expires_at = 0;
  CallOptions call;
  LeaseId lease = 0;                   // The key ends with it. CONDITION_FAILED if it has ended.
  std::chrono::milliseconds delay{0};  // For so long, a kSkipLocked scan passes over the key.
  bool append_version = false;         // The commit's version, in 20 digits, ends the key.
  IdempotencyOptions idempotency;
};

struct DeleteOptions {
  std::optional<Position> if_version;
  std::string idempotency_id;
  CallOptions call;
  IdempotencyOptions idempotency;
};

using ExpireOptions = DeleteOptions;

// For Expire: takes the key's lifetime away.
inline constexpr std::optional<std::chrono::milliseconds> kNever;

// For Clear: every key. A literal `{}` is this too, unlike a range whose bounds came out empty.
enum AllKeys : std::uint8_t { kAllKeys };

struct AddOptions {
  Bounds bounds;  // On the sum.
  std::string idempotency_id;
  std::chrono::milliseconds ttl{0};  // If this add creates the counter. 0 for no lifetime.
  CallOptions call;
  IdempotencyOptions idempotency;
};

// The result of an `add` that is its own transaction.
struct Sum {
  std::int64_t value = 0;
  Commit commit;
  Lifetime lifetime;
};

}  // namespace baton::client
