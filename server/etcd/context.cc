#include "server/etcd/context.h"

#include <algorithm>
#include <utility>

#include "server/rpc/call.h"
#include "txn/database.h"

namespace baton::server::etcd {

Context::Context(Call& served, SharedState& shared_state, Caller engine_caller)
    : rpc(served),
      call(served),
      database(served.worker.database()),
      shared(shared_state),
      caller(std::move(engine_caller)) {
  // A response is never cut into pages, and protobuf cannot encode 2 GiB.
  caller.reply_bytes_max = std::clamp(call.worker.server_state().limits->buffer_bytes(),
                                      database.limits().one_shot_reply_bytes, 1536 * kMiB);
}

Revision Context::RevisionOf(Position position) const {
  return RevisionAt(position, database.history().floor());
}

Revision Context::applied() const { return RevisionOf(database.durable()); }

Revision Context::newest() const { return std::max(applied(), shared.forwarded.load()); }

// The events of a revision come with the values before it, so the floor lies one below.
Revision Context::compacted() const {
  const auto floor = static_cast<Revision>(database.history().floor());
  return std::max(floor == 0 ? 0 : floor + 1, shared.compacted.load());
}

std::uint64_t Context::member_id() const {
  const Cluster* const cluster = call.worker.cluster();
  return cluster != nullptr ? cluster->view()->self : database.id();
}

void Context::Complete(pb::ResponseHeader& header) const {
  if (header.revision() == 0) header.set_revision(newest());
  const Cluster* const cluster = call.worker.cluster();
  const auto view = cluster != nullptr ? cluster->view() : nullptr;
  header.set_cluster_id(view != nullptr ? view->cluster : database.id());
  header.set_member_id(view != nullptr ? view->self : database.id());
  header.set_raft_term(view != nullptr ? view->term : 1);
}

std::unique_ptr<Watch> Context::OpenWatch(Watch::Options options, Revision after) const {
  options.after = after;
  options.after_is_bound = true;
  return database.OpenWatch(std::move(options), call.worker);
}

}  // namespace baton::server::etcd
