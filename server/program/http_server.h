#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "server/program/listener.h"

namespace baton::server {

// Answers /metrics, /livez and /readyz, one request to a connection.
//
// Threads:  that of its sockets' context.
// Lifetime: the context no longer runs when it is destroyed.
class HttpServer {
 public:
  struct Sources {
    std::function<std::string()> metrics;
    std::function<std::string_view()> why_not_ready;  // Empty when it is.
  };

  static constexpr std::size_t kConnectionsMax = 16;

  explicit HttpServer(Sources sources) : sources_(std::move(sources)) {}

  void Serve(Listener::Socket socket);

 private:
  class Exchange;

  const Sources sources_;
  std::deque<std::weak_ptr<Exchange>> exchanges_;  // Oldest first.
};

}  // namespace baton::server
