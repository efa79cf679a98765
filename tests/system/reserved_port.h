#pragma once

#include <string>

namespace baton {

// A loopback port that stays a test's own while its server is down. It is bound with SO_REUSEADDR
// and never listens: a server that names it may listen there, a connection is refused when none
// does, and the kernel gives it to nobody who asks for any free port.
//
// Threads: any.
class ReservedPort {
 public:
  ReservedPort();
  ~ReservedPort();
  ReservedPort(const ReservedPort&) = delete;
  ReservedPort& operator=(const ReservedPort&) = delete;

  const std::string& address() const { return address_; }

 private:
  const int socket_;
  std::string address_;
};

}  // namespace baton
