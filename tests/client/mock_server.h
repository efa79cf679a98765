#pragma once

#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include <memory>
#include <string>

namespace baton {

// Serves a test's own service on a loopback port, for what the real server cannot be made to do at
// a chosen message.
//
// Lifetime: ends before the service.
class MockServer {
 public:
  explicit MockServer(grpc::Service& service)
      : server_(grpc::ServerBuilder()
                    .AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port_)
                    .RegisterService(&service)
                    .BuildAndStart()) {}

  std::string address() const { return "127.0.0.1:" + std::to_string(port_); }

 private:
  int port_ = 0;  // First, since starting the server sets it.
  const std::unique_ptr<grpc::Server> server_;
};

}  // namespace baton
