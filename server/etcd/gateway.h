#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "server/access/certificates.h"

namespace grpc {
class Channel;
}  // namespace grpc

namespace baton::server {

class Worker;

namespace etcd {

// Takes the connections to etcd's port. It passes on those that speak gRPC, and serves the rest as
// HTTP/1.1: the JSON gateway, /version and /health.
//
// Threads:  one calls all its methods. It has another of its own.
// Lifetime: outlived by all that it is given. The destructor cuts off the connections that it has.
class Gateway {
 public:
  struct Env {
    std::shared_ptr<grpc::Channel> channel;  // To this same server.
    Worker& worker;
    // Both are called on its own thread.
    std::function<void(int socket)> pass_to_grpc;
    std::function<std::string_view()> why_not_ready;  // Empty when it is.
  };

  explicit Gateway(Env env);
  ~Gateway();
  Gateway(const Gateway&) = delete;
  Gateway& operator=(const Gateway&) = delete;

  // For the connections that come from now on.
  void UseCertificates(const Certificates& certificates);
  // Takes over a connected, non-blocking socket. `peer` is HOST:PORT.
  void Adopt(int socket, std::string peer);

 private:
  class Loop;  // Keeps Asio out of this header.
  class Connection;

  std::unique_ptr<Loop> loop_;
};

}  // namespace etcd
}  // namespace baton::server
