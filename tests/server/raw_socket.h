#pragma once

#include <string>

namespace baton {

// A TCP connection to loopback that speaks no protocol by itself.
class RawSocket {
 public:
  explicit RawSocket(const std::string& address);
  ~RawSocket();
  RawSocket(const RawSocket&) = delete;
  RawSocket& operator=(const RawSocket&) = delete;

  void Send(const std::string& bytes) const;
  std::string ReadToEnd() const;

 private:
  int socket_;
};

}  // namespace baton
