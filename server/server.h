#pragma once

#include <memory>
#include <string>

#include "base/status.h"

namespace baton {

class Database;

namespace server {

// The gRPC front end of a database.
//
// Threads:  one, which is none of its own.
// Lifetime: the destructor stops it cleanly. Open transactions roll back, lock waits fail, and
//           commits that have their locks are finished and answered.
class Server {
 public:
  // Listens. Until Serve, health checks say NOT_SERVING and all else fails with UNAVAILABLE.
  static Result<std::unique_ptr<Server>> Start(const std::string& address, int threads);
  ~Server();

  int port() const;

  // Once. The database outlives the server.
  void Serve(Database& database);

  // Call every so often, after Serve.
  void Tick();

 private:
  struct Parts;  // Keeps gRPC out of this header.

  explicit Server(std::unique_ptr<Parts> parts);

  std::unique_ptr<Parts> parts_;
};

}  // namespace server
}  // namespace baton
