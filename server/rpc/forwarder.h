#pragma once

// Includes gRPC.

#include <grpcpp/client_context.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "base/task.h"
#include "server/rpc/call.h"
#include "server/rpc/raw_service.h"
#include "server/rpc/request_message.h"

namespace baton::server {

// For a header's value. gRPC aborts the process on one that is not printable ASCII.
std::string Printable(std::string_view text);

// Gives a call to the leader the token, the label and the deadline of the client's.
void ActFor(const Call& call, grpc::ClientContext& to_leader);

// Decides how long a call to the leader is waited for. A leader that has been replaced, or a call
// that has been stopped, gets a moment to give its last answers.
//
// Threads: the call's worker's.
class RelayPatience {
 public:
  RelayPatience(Call& call, std::string_view leader) : call_(call), leader_(leader) {}

  // Ask again whenever the call changes, which it is made to do until the moment has passed.
  bool HasRunOut(const Status& why_stopped);

 private:
  Call& call_;
  const std::string_view leader_;
  std::optional<Instant> ends_;
};

// Gets a call that needs the cluster's leader to that, from a node that does not lead.
//
// It relays the call's messages as they are, with the caller's token and label, in one hop. It
// tries again only if nothing can have run. If the leader falls silent after that, the caller
// learns that the outcome is unknown, in a form that no stock client retries.
//
// Threads:  the call's worker's.
// Lifetime: outlived by the call and its stream.
class Forwarder {
 public:
  enum class Kind : std::uint8_t { kRead, kWrite, kExchange, kTransact };

  Forwarder(Call& call, RawStream& stream, std::string method, Kind kind)
      : call_(call), stream_(stream), method_(std::move(method)), kind_(kind) {}

  // Call it each time that this node has turned the call down as NotLeader. Returns true once it
  // has finished the call, and false if the node should try again. `request` is null for a call
  // whose messages have yet to be read.
  Task<bool> Forward(const RequestMessage* request);

 private:
  class Relay;

  Task<> Finish(grpc::Status status);

  Call& call_;
  RawStream& stream_;
  const std::string method_;
  const Kind kind_;
  const Instant began_ = Clock::System().Now();
};

}  // namespace baton::server
