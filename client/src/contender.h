#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "baton/lock.h"
#include "client/src/backoff.h"
#include "client/src/connection.h"
#include "client/src/watch_state.h"

namespace baton::client {

// One wait for a named lock. It gets a lease and puts its key. Then it reads the line, and unless
// it is first, watches the key just ahead until that goes, and reads again. So a release wakes one
// waiter, and not all.
//
// Threads: Start, from any thread. All else runs on the connection's loop, and so needs no lock. A
//          timeout or a stop ends the wait at once, and the step in flight then finds it `ended()`.
class Contender : public std::enable_shared_from_this<Contender> {
 public:
  Contender(Client& client, Connection& connection, std::string name, std::string value,
            LockOptions options, Callback<HeldLock> done);

  void Start();

 private:
  using OnStop = std::stop_callback<std::function<void()>>;

  void Grant();
  void Enter();
  void ReadLine();
  void ReadPage(ScanOptions rest);
  void OnLine();
  void AwaitChange(const std::shared_ptr<WatchState>& watch);

  // Takes `step` again after a pause, or fails if that cannot help.
  void Retry(const Status& failure, void (Contender::*step)());
  Status WhyHalted() const;
  void Fail(Status failure);
  bool ended() const { return done_ == nullptr; }

  Client& client_;
  Connection& connection_;
  const std::string name_;
  const std::string value_;
  const LockOptions options_;
  Callback<HeldLock> done_;

  std::stop_source halt_;  // Ends the timers and the watch.
  OnStop on_stop_;
  OnStop on_close_;
  std::optional<OnStop> on_loss_;

  std::optional<KeptLease> lease_;
  std::string key_;
  std::vector<Item> line_;
  Position line_version_ = 0;  // Of its first page.
  Backoff backoff_;
};

}  // namespace baton::client
