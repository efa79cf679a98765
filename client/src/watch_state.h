#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <stop_token>
#include <vector>

#include "baton/v1/baton.pb.h"
#include "baton/watcher.h"
#include "client/src/backoff.h"
#include "client/src/connection.h"
#include "client/src/download.h"
#include "client/src/timer.h"

namespace baton::client {

// One watch, over as many calls to the server as it takes.
//
// Invariant: the caller has had every event up to `version_` and none beyond. Events beyond it are
//            the start of a transaction that the server split. They wait in `partial_`, and are
//            dropped with a lost call, since the next call asks for all after `version_`.
// Threads:   any method, from any thread. Whoever sets `busy_` owns the rest until the answer.
class WatchState : public std::enable_shared_from_this<WatchState> {
 public:
  WatchState(Connection& connection, const KeyRange& range, const WatchOptions& options);

  void Next(Callback<Changes> done);
  void Stop() { stop_.request_stop(); }

  bool stopped() const { return stop_.stop_requested(); }
  Position version() const { return version_; }
  std::uint64_t history() const { return history_; }

 private:
  void Read();
  void OnResponse();
  void OnFailure(const Status& failure);
  void Answer(Result<Changes> result);

  Connection& connection_;
  const std::chrono::milliseconds start_timeout_;
  const std::chrono::milliseconds resume_timeout_;
  std::stop_source stop_;
  std::stop_callback<std::function<void()>> on_stop_;
  std::stop_callback<std::function<void()>> on_close_;
  std::atomic<Position> version_;
  std::atomic<std::uint64_t> history_;  // Came with `version_`. A restart may change it.
  std::atomic<bool> busy_ = false;

  Callback<Changes> done_;
  v1::WatchRequest request_;
  v1::WatchResponse response_;
  std::shared_ptr<Download> download_;
  std::vector<KeyEvent> partial_;
  bool started_ = false;
  Status ended_;
  Deadline give_up_at_ = kNoDeadline;  // Unless the server is heard from.
  Backoff backoff_;                    // Not started while the server is there.
};

}  // namespace baton::client
