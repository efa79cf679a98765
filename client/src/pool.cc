#include "client/src/pool.h"
#include "base/cores.h"

#include <algorithm>

namespace baton::client {

Pool::Pool(const ClientOptions& options) : unary_(options.unary), router_(options) {
  const int connections = std::max(options.connections, 1);
  const int half_the_cores = UsableCores() / 2;
  const int threads =
      std::clamp(options.threads > 0 ? options.threads : half_the_cores, 1, connections);
  for (int i = 0; i < threads; ++i) {
    loops_.push_back(std::make_unique<Loop>(activity_, options.busy_poll));
  }
  for (int i = 0; i < connections; ++i) {
    connections_.push_back(
        std::make_unique<Connection>(router_, Destination::kLeader, *loops_[i % threads]));
  }
  any_node_ = std::make_unique<Connection>(router_, Destination::kAnyNode, *loops_.back());
  first_address_ =
      std::make_unique<Connection>(router_, Destination::kFirstAddress, *loops_.back());
}

void Pool::Close() {
  BATON_CHECK(loops_.front()->CurrentSibling() == nullptr);  // It would wait for itself.
  closing_ = true;
  for (const auto& connection : connections_) connection->Close();
  any_node_->Close();
  first_address_->Close();
  activity_.AwaitIdle();
}

Connection& Pool::Pick() {
  if (loops_.front()->CurrentSibling() != nullptr) {
    if (Connection* const answered = Connection::TakeJustAnswered()) return *answered;
  }
  return *connections_[turn_.fetch_add(1, std::memory_order_relaxed) % connections_.size()];
}

}  // namespace baton::client
