#pragma once

#include <chrono>
#include <memory>
#include <stop_token>
#include <utility>

#include "baton/call.h"
#include "baton/status.h"
#include "baton/types.h"

namespace baton::client {

class LeaseKeeper;

// A lease that the client's I/O threads renew, every third of its ttl. From Client::KeepLease.
//
// A server that is away does not lose it, since a restart gives each lease its full time again. But
// a server that is only cut off ends the lease on time, so ask status() before acting on it.
//
// Threads:  any method, from any thread, except moving and destroying.
// Lifetime: ends before its Client. Dropping it revokes the lease and, except in a callback, waits
//           up to a second for that.
class KeptLease {
 public:
  KeptLease(KeptLease&&) noexcept = default;
  KeptLease& operator=(KeptLease&& other) noexcept;
  ~KeptLease();  // NOLINT(bugprone-exception-escape): only a bad format string would throw.

  LeaseId id() const;
  std::chrono::milliseconds ttl() const;

  // OK while the server has confirmed the lease within its ttl. After that UNAVAILABLE, until the
  // server is heard from. Once it is lost, the cause: CONDITION_FAILED if it has ended.
  Status status() const;

  // Has a stop requested once the lease is lost for good, or revoked. A std::stop_callback on it
  // may run on an I/O thread, and so must not block.
  std::stop_token lost() const;

  // Ends the lease, and deletes its keys. CONDITION_FAILED if it had ended already. Whatever the
  // result, it is renewed no more.
  Status Revoke(const CallOptions& call = {});
  void RevokeAsync(StatusCallback done, const CallOptions& call = {});

 private:
  friend class Client;
  friend class Contender;
  friend class HeldLock;

  explicit KeptLease(std::shared_ptr<LeaseKeeper> keeper) : keeper_(std::move(keeper)) {}

  std::shared_ptr<LeaseKeeper> keeper_;  // Shared with the renewal to come.
};

}  // namespace baton::client
