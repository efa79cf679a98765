#pragma once

// Includes gRPC.

#include <grpcpp/generic/async_generic_service.h>
#include <grpcpp/server_builder.h>

#include <memory>
#include <string>
#include <string_view>

namespace baton::server {

class Worker;

namespace etcd {

struct SharedState;

// etcd's gRPC services. They take every call that no other service of the server has claimed.
//
// Both ports lead here, so members forward etcd's requests over the connections that they have
// anyway. With the API off, only calls that are marked as forwarded are served. Any client
// could set that mark, but gains no right by it.
//
// Threads:  Register before the server starts, and Accept on each worker's.
// Lifetime: outlives the gRPC server.
class Service {
 public:
  Service();
  ~Service();
  Service(const Service&) = delete;
  Service& operator=(const Service&) = delete;

  // `address` is the one for clients to find, or empty if the API is off.
  void Register(grpc::ServerBuilder& builder, std::string address, bool has_tls);
  // Makes `worker` take calls until the server shuts down. On its thread.
  void Accept(Worker& worker);

 private:
  grpc::AsyncGenericService generic_;
  std::unique_ptr<SharedState> shared_;
};

// What to tell a client that calls a method of etcd's which is not served, by its gRPC or HTTP
// path.
std::string WhyUnimplemented(std::string_view path);

}  // namespace etcd
}  // namespace baton::server
