#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "baton/call.h"
#include "baton/types.h"
#include "client/src/blocking.h"
#include "client/src/connection.h"
#include "client/src/timer.h"

namespace baton::client {

// What the client knows of one transaction.
//
// When a request fails, the server *dooms* the transaction: later requests fail too, until a
// `rollback_to` revives it. That makes it safe to send requests without waiting for their answers.
// This class dooms it for failures that the server never sees. It also remembers the first failure,
// so that a caller hears the cause and not only the ABORTED that follows.
//
// Writes that nobody awaits are held here. They leave as one request ahead of the next of another
// kind, or as part of the commit.
//
// Threads: any method, from any thread.
class TransactionState final : public Connection::Interceptor,
                               public std::enable_shared_from_this<TransactionState> {
 public:
  TransactionState(Connection& connection, TransactionOptions options, Deadline deadline)
      : connection_(connection),
        name_(connection.NameTransaction()),
        options_(std::move(options)),
        deadline_(deadline) {}

  // Gives `done` the answer to `begin`, sending it if nothing has yet.
  void Start(Callback<Commit> done, const CallOptions& call);

  // Any request but `begin` and `rollback`.
  void Send(Request request, Reply reply, const CallOptions& call = {});
  // A put, delete, add or expire that nobody awaits.
  void Queue(const Operation& write);
  void SetResult(std::string result);
  void Rollback(StatusCallback done, const CallOptions& call);
  void Abandon();  // Rolls back unless it has ended.

  void Doom(Status cause);
  // Dooms the transaction, and fails `reply` with the cause.
  void Refuse(Reply reply, const Status& cause);
  Status failure() const;
  // Whether it had begun, and has failed because its connection was lost.
  bool was_cut_off() const;
  bool sent_commit() const;

 private:
  void OnResponse(const Reply& reply, wire::Response& response) override;
  Status OnTimeout(std::uint64_t id, const Status& failure) override;
  bool MayStartOver() const override { return may_start_over_; }

  // These need `mutex_`.
  Request TakeHeld(wire::Verb verb);
  void SendNow(Request request, Reply reply, const CallOptions& call);
  Status BeginOnce(const CallOptions& call);
  Status Transmit(Request request, Connection::Delivery& delivery, const CallOptions& call);
  void End(StatusCallback done, const CallOptions& call = {});
  Status Note(const Status& failure, bool awaited);

  Connection& connection_;
  const std::uint64_t name_;
  const TransactionOptions options_;
  const Deadline deadline_;
  std::atomic<bool> may_start_over_ = true;

  mutable std::mutex mutex_;
  Connection::SentRequest begin_;  // Zero until `begin` is sent.
  std::optional<Result<Commit>> begin_answer_;
  std::vector<Callback<Commit>> awaiting_begin_;
  std::uint64_t last_id_ = 0;
  std::uint64_t revival_id_ = 0;  // Of the latest `rollback_to`.
  std::uint64_t commit_id_ = 0;   // Once it has been sent.
  std::string held_;              // The body of a WritesRequest.
  std::size_t held_count_ = 0;
  std::optional<std::string> result_;
  bool wrote_ = false;
  bool ended_ = false;

  Status failure_;             // The first since the last revival.
  bool failure_told_ = false;  // Whether a caller has had it as a result.
  Status unknown_to_server_;   // While set, only `rollback_to` and `rollback` may be sent.
};

// A call refused for blocking is a failed call like any other, or a commit could land without it.
template <typename Outcome, typename Start>
Outcome AwaitIn(TransactionState& transaction, Start start) {
  if (const Status refusal = CheckMayBlock(); !refusal.ok()) transaction.Doom(refusal);
  return Await<Outcome>(std::move(start));
}

}  // namespace baton::client
