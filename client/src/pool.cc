#include "client/src/pool.h"
#include "base/cores.h"

#include <algorithm>
#include <utility>

namespace baton::client {

Pool::Pool(ClientOptions options)
    : endpoint_{std::move(options.address), std::move(options.label), options.timeout,
                std::move(options.security)},
      unary_(options.unary) {
  const int connections = std::max(options.connections, 1);
  const int half_the_cores = UsableCores() / 2;
  const int threads =
      std::clamp(options.threads > 0 ? options.threads : half_the_cores, 1, connections);
  for (int i = 0; i < threads; ++i) loops_.push_back(std::make_unique<Loop>(activity_));
  for (int i = 0; i < connections; ++i) {
    connections_.push_back(std::make_unique<Connection>(endpoint_, *loops_[i % threads]));
  }
}

void Pool::Close() {
  BATON_CHECK(loops_.front()->CurrentSibling() == nullptr);  // It would wait for itself.
  closing_ = true;
  for (const auto& connection : connections_) connection->Close();
  activity_.AwaitIdle();
}

Connection& Pool::Pick() {
  if (loops_.front()->CurrentSibling() != nullptr) {
    if (Connection* const answered = Connection::TakeJustAnswered()) return *answered;
  }
  return *connections_[turn_.fetch_add(1, std::memory_order_relaxed) % connections_.size()];
}

}  // namespace baton::client
