#pragma once

// A node that does not lead passes a request on to the one that does, and answers as itself.
//
// Threads: the call's worker's.

#include <google/protobuf/message_lite.h>

#include <optional>
#include <string_view>

#include "base/atomics.h"
#include "base/error.h"
#include "base/not_leader.h"
#include "base/task.h"
#include "server/etcd/context.h"
#include "txn/database.h"

namespace baton::server::etcd {

// Whether a request may be sent again when no answer has come.
enum class Effect : bool { kRead, kWrite };

class LeaderCall {
 public:
  LeaderCall(Context& context, std::string_view path, Effect effect)
      : context_(context), path_(path), effect_(effect) {}

  // Call it each time that this node has turned the request down as NotLeader. Gives nothing if the
  // node should try again.
  Task<std::optional<Status>> Forward(const google::protobuf::MessageLite& request,
                                      google::protobuf::MessageLite& response);

 private:
  class Attempt;

  const Status& why_stopped() const;

  Context& context_;
  const std::string_view path_;
  const Effect effect_;
  const Instant began_ = Clock::System().Now();
};

template <typename Request, typename Response>
using Handler = Task<Result<Response>> (*)(Context&, const Request&);

template <typename Request, typename Response>
Task<Result<Response>> RunOrForward(Context& context, const Request& request,
                                    Handler<Request, Response> run, std::string_view path,
                                    Effect effect) {
  for (LeaderCall leader(context, path, effect);;) {
    Result<Response> outcome = co_await run(context, request);
    if (!IsNotLeader(outcome.status())) co_return outcome;
    Response response;
    const std::optional<Status> answer = co_await leader.Forward(request, response);
    if (!answer) continue;
    BATON_CO_TRY(*answer);
    RaiseTo(context.shared.forwarded, response.header().revision());
    co_return response;
  }
}

// Gives what `run` does on the leader, where `path` leads to it.
template <typename Request, typename Response>
Task<Result<Response>> OnLeader(Context& context, const Request& request,
                                Handler<Request, Response> run, std::string_view path,
                                Effect effect) {
  if (!context.database.leadership().in_cluster()) return run(context, request);
  return RunOrForward(context, request, run, path, effect);
}

// Fails as NotLeader unless this node has all that was committed before the call.
inline Task<Status> ConfirmLead(Context& context) {
  return context.database.leadership().Confirm(*context.caller.executor);
}

}  // namespace baton::server::etcd
