#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>

#include "base/units.h"
#include "baton/types.h"
#include "etcd/rpc.pb.h"
#include "server/session/call_context.h"
#include "txn/common/caller.h"
#include "txn/read/count_cache.h"
#include "txn/watch/watch.h"

namespace baton {

class Database;

namespace server {

class Call;

namespace etcd {

namespace pb = etcdserverpb;

// One of Baton's versions, or any number between two, which then means the same as the lower.
using Revision = std::int64_t;

// A directory that is new, or whose history is all gone, is one past its position. So a revision is
// positive, and the present is never compacted.
inline Revision RevisionAt(Position position, Position floor) {
  return static_cast<Revision>(position == floor ? position + 1 : position);
}

inline constexpr std::size_t kRequestBytesMax = 1536 * kKiB;

// What the calls of etcd's API share on one server.
//
// Threads: any. The first two are set before there are calls.
struct SharedState {
  std::string address;  // For clients to find. Empty if the API is off.
  bool has_tls = false;
  CountCache counts;
  // What this node has told clients, which on a follower its own data may have yet to reach.
  std::atomic<Revision> forwarded = 0;
  std::atomic<Revision> compacted = 0;
};

// What becomes of a request for the leader if its call is stopped.
enum class IfStopped : std::uint8_t {
  kCancel,
  kAwaitAnswer,  // For a moment, if it has been sent.
  kGoOn,         // It tidies up after the client.
};

// What one request is run with, and this node's data as etcd's clients see it.
//
// Threads:  the call's worker's.
// Lifetime: outlived by the call, which has been admitted.
class Context {
 public:
  Context(Call& served, SharedState& shared_state, Caller engine_caller);

  Revision RevisionOf(Position position) const;
  Revision applied() const;  // What this node can read by itself.
  Revision newest() const;   // At least all that it has put into a header.
  // The oldest that can be read or watched from. 0 before the first compaction.
  Revision compacted() const;

  std::uint64_t member_id() const;
  // Fills in all but a revision that is set already.
  void Complete(pb::ResponseHeader& header) const;

  std::unique_ptr<Watch> OpenWatch(Watch::Options options, Revision after) const;

  Call& rpc;
  CallContext& call;  // The same, for those who need no gRPC.
  Database& database;
  SharedState& shared;
  Caller caller;
  bool was_forwarded = false;
  IfStopped if_stopped = IfStopped::kCancel;
};

}  // namespace etcd
}  // namespace server
}  // namespace baton
