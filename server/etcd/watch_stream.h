#pragma once

// Includes gRPC.

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "server/etcd/context.h"
#include "server/etcd/response_queue.h"

namespace baton::server::etcd {

// One call of Watch: any number of the engine's watches, whose events share the stream.
//
// A client takes a progress response to mean that all its watches are exactly there. So one is sent
// only when each has sent all up to that revision, and none has sent anything beyond it.
//
// Threads:  the call's worker's.
// Lifetime: the task that Run gave has ended before it is destroyed.
class WatchStream {
 public:
  WatchStream(Context& context, RawStream& stream)
      : context_(context),
        call_(context.rpc),
        responses_(context.rpc, stream),
        changed_(call_.worker) {}

  // Serves the watches until the call is stopped. The client may have no more to say long before.
  Task<> Run();

  // For whoever reads the requests, until then. Await the first before each read.
  Task<> AwaitRoom();
  void Handle(const pb::WatchRequest& request);

 private:
  struct Watcher;

  void Create(const pb::WatchCreateRequest& request);
  Status CheckNew(const pb::WatchCreateRequest& request, const KeyRange& range) const;
  void Cancel(Watcher& watcher, Revision compacted = 0);

  Detached Follow(std::shared_ptr<Watcher> watcher);
  Task<Status> Relay(Watcher& watcher);
  // `events` are whole commits, and all that there are up to `through`.
  Task<> Deliver(Watcher& watcher, std::vector<KeyEvent> events, Revision through);
  void SendEvents(Watcher& watcher, std::span<KeyEvent> events, Revision through);

  Task<> AnswerProgressRequests();
  // Ends once every watch has sent all up to `target`, which rises to what has been shown if
  // `exactly`.
  Task<> AwaitAllAt(Revision& target, bool exactly);

  void Send(pb::WatchResponse& response, std::int64_t id, Revision revision,
            std::span<const KeyEvent> events = {});
  bool is_stopped() const { return !call_.why_stopped().ok(); }

  Context& context_;
  Call& call_;
  ResponseQueue responses_;
  AsyncCondition changed_;
  std::map<std::int64_t, std::shared_ptr<Watcher>> watchers_;
  std::int64_t next_id_ = 0;
  std::uint64_t requests_ = 0;
  int following_ = 0;   // Those that were cancelled count until their watch has ended.
  Revision shown_ = 0;  // The highest in any response.
  int progress_requests_ = 0;
  bool awaits_progress_ = false;
  bool holds_events_ = false;  // Those beyond `shown_` must wait for a progress response.
};

}  // namespace baton::server::etcd
