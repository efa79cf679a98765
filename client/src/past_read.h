#pragma once

// Sending a read of the past to whichever node can answer it.

#include <utility>

#include "base/not_leader.h"
#include "client/src/messages.h"
#include "client/src/pool.h"
#include "client/src/timer.h"

namespace baton::client {

// Sends `request`. If a node turns it down for not leading, calls `next` with the same arguments,
// less the time that has passed.
template <typename T, typename Next>
void SendOrElse(Connection& connection, Request request, Callback<T> done, const CallOptions& call,
                Next next) {
  const Deadline deadline = DeadlineAfter(connection.TimeoutOf(call));
  Callback<T> on_answer = [request, done = std::move(done), rest = call, deadline,
                           next](Result<T> result) mutable {
    if (!IsNotLeader(result.status())) return done(std::move(result));
    rest.timeout = TimeLeft(deadline);
    request.resend = Resending::kUnlessInDoubt;
    next(std::move(request), std::move(done), rest);
  };
  connection.Send(std::move(request), std::move(on_answer), call);
}

// Any node answers for the commits that have reached it, and the leader for the rest. One address
// may be a server that is alone, which gets no second connection for this.
template <typename T>
void ReadPast(Pool& pool, Request request, Callback<T> done, const CallOptions& call) {
  const auto ask_leader = [&pool](Request&& again, Callback<T> reply, const CallOptions& rest) {
    pool.Pick().Send(std::move(again), std::move(reply), rest);
  };
  const auto ask_any = [&pool, ask_leader](Request&& again, Callback<T> reply,
                                           const CallOptions& rest) {
    SendOrElse(pool.any_node(), std::move(again), std::move(reply), rest, ask_leader);
  };
  if (pool.router().in_cluster()) return ask_any(std::move(request), std::move(done), call);
  request.resend = Resending::kIfAlone;
  SendOrElse(pool.Pick(), std::move(request), std::move(done), call, ask_any);
}

}  // namespace baton::client
