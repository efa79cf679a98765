#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>
#include <utility>

#include "baton/call.h"
#include "client/src/backoff.h"
#include "client/src/connection.h"
#include "client/src/timer.h"

namespace baton::client {

// Renews one lease, until it is lost or revoked, or the client shuts down.
//
// Invariant: the lease lasts until `sure_until_`, unless somebody revokes it. That counts from when
//            a renewal was sent, since the server counts from some later time.
// Threads:   any method, from any thread. The renewals follow one another on the connection's loop.
// Locks:     `mutex_` is a leaf.
class LeaseKeeper : public std::enable_shared_from_this<LeaseKeeper> {
 public:
  // Gives `done` the keeper of a new lease, on the connection's loop.
  static void Grant(Connection& connection, std::chrono::milliseconds ttl, const CallOptions& call,
                    Callback<std::shared_ptr<LeaseKeeper>> done);

  LeaseKeeper(Connection& connection, const LeaseInfo& lease);

  // From now on, each renewal also checks that `key` still has this lease. From the loop only.
  void Guard(std::string key) { guarded_key_ = std::move(key); }

  // Stops renewing. Only the first cause counts.
  void Lose(Status cause);
  void Revoke(StatusCallback done, const CallOptions& call);
  // Revokes it unless that has been done, and calls `done` soon, whatever the server does.
  void Abandon(std::function<void()> done);

  LeaseId id() const { return id_; }
  std::chrono::milliseconds ttl() const { return ttl_; }
  bool closing() const { return closing_.stop_requested(); }  // Then nothing can be sent.
  Status status() const;
  std::stop_token lost() const { return lost_.get_token(); }

 private:
  void RenewAt(Deadline when);
  void Renew();
  void SendRenewal(Callback<LeaseInfo> done, const CallOptions& call);
  void CheckKey(Deadline asked_at);
  void OnConfirmed(Deadline asked_at);
  void OnFailure(const Status& failure);
  void SendRevoke(StatusCallback done, const CallOptions& call, Deadline give_up_at);
  void RevokeLater(Deadline give_up_at);

  Connection& connection_;
  const LeaseId id_;
  const std::chrono::milliseconds ttl_;
  const std::chrono::milliseconds period_;
  const std::stop_token closing_;
  std::stop_source lost_;
  std::stop_source wake_;  // Cuts the wait for the next renewal short, for good.
  std::stop_callback<std::function<void()>> on_close_;
  std::atomic<bool> revoked_ = false;

  std::string guarded_key_;
  Backoff backoff_;

  mutable std::mutex mutex_;
  Deadline sure_until_;
  Status loss_;
};

// The failure of one whose key no longer shows that it holds a lock, or waits for it.
Status LockKeyGone(const std::string& key);

}  // namespace baton::client
