#pragma once

// Named locks and elections, on leases. docs/leases.md explains them.

#include <chrono>
#include <functional>
#include <stop_token>
#include <string>
#include <utility>

#include "baton/call.h"
#include "baton/kept_lease.h"
#include "baton/run.h"
#include "baton/status.h"
#include "baton/types.h"

namespace baton::client {

struct LockOptions {
  // Of its lease: how long a holder or a waiter that has died keeps the others waiting.
  std::chrono::milliseconds ttl = std::chrono::seconds(10);
  std::chrono::milliseconds timeout{0};  // Then LOCK_TIMEOUT. 0 to wait for ever.
  bool no_wait = false;                  // Fail with LOCK_BUSY instead of waiting.
  std::stop_token stop;                  // Ends the wait with ABORTED.
};

// The winner of an election, or the holder of a lock.
struct Leader {
  std::string value;
  Position fencing_version = 0;

  bool operator==(const Leader&) const = default;
};

class Client;

// A lock or a leadership, from Client::Lock or Client::Campaign. A process that is paused can lose
// it without knowing, so write through Run, and give other systems the fencing version.
//
// Threads:  any method, from any thread, except moving and destroying.
// Lifetime: ends before its Client. Dropping it releases it, as a KeptLease is revoked.
class HeldLock {
 public:
  // Greater than that of every earlier holder.
  Position fencing_version() const { return fencing_version_; }
  const std::string& key() const { return key_; }
  // Other keys may be put with it, to end with the lock.
  LeaseId lease() const { return lease_.id(); }

  // As in KeptLease. The lock is also lost if somebody deletes its key.
  Status status() const { return lease_.status(); }
  std::stop_token lost() const { return lease_.lost(); }

  // As Client::Run, but its writes commit only while the lock is held. Otherwise it fails with
  // CONDITION_FAILED. The transaction must be serializable, and its idle timeout is at most the
  // ttl.
  RunResult Run(const Body& body, RunOptions options = {});
  // `body` always starts on an I/O thread.
  void RunAsync(AsyncBody body, std::function<void(RunResult)> done, RunOptions options = {});

  // Passes the lock on, by revoking its lease. If that fails, it passes on when the lease runs out.
  Status Release(const CallOptions& call = {}) { return lease_.Revoke(call); }
  void ReleaseAsync(StatusCallback done, const CallOptions& call = {}) {
    lease_.RevokeAsync(std::move(done), call);
  }

 private:
  friend class Contender;

  HeldLock(Client& client, KeptLease lease, std::string key, Position fencing_version)
      : client_(&client),
        lease_(std::move(lease)),
        key_(std::move(key)),
        fencing_version_(fencing_version) {}

  Client* client_;
  KeptLease lease_;
  std::string key_;
  Position fencing_version_;
};

}  // namespace baton::client
