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
// commits
//           that have their locks are finished and answered.
class Server {
 public:
  static Result<std::unique_ptr<Server>> Start(Database& database, const std::string& address,
                                               int threads);
  ~Server();

  int port() const;

  // Call every so often.
  void Tick();

 private:
  struct Parts;  // Keeps gRPC out of this header.

  explicit Server(std::unique_ptr<Parts> parts);

  std::unique_ptr<Parts> parts_;
};

}  // namespace server
}  // namespace baton
