#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <vector>

#include "baton/client.h"
#include "client/src/connection.h"
#include "client/src/loop.h"
#include "client/src/router.h"

namespace baton::client {

// A client's connections, and the few threads that serve them all.
//
// Threads:  any method, from any thread; Close, from none of its own.
// Lifetime: closed before it is destroyed.
class Pool {
 public:
  explicit Pool(const ClientOptions& options);

  // Fails all calls, and waits for their callbacks. This is separate from the destructor because
  // the callbacks may still use the client.
  void Close();

  // A callback's first call stays on the connection that answered, so a caller that goes from one
  // request to the next keeps to one, and touches nothing that other threads write. Other calls
  // take the connections in turn.
  Connection& Pick();
  // Those are for a cluster's leader. These two open only if they are used.
  Connection& any_node() { return *any_node_; }
  Connection& first_address() { return *first_address_; }
  Connection& PickToRead(bool stale) { return stale ? any_node() : Pick(); }
  // For a download, which any node forwards to the leader if it has to.
  Connection& PickToReadPast() { return PickToRead(router_.in_cluster()); }

  const Router& router() const { return router_; }
  bool unary() const { return unary_; }
  bool closing() const { return closing_; }

 private:
  const bool unary_;
  Router router_;
  std::atomic<bool> closing_ = false;
  std::atomic<std::size_t> turn_ = 0;
  Activity activity_;
  std::vector<std::unique_ptr<Connection>> connections_;
  std::unique_ptr<Connection> any_node_;
  std::unique_ptr<Connection> first_address_;
  std::vector<std::unique_ptr<Loop>> loops_;  // Last, so that the threads stop first.
};

}  // namespace baton::client
