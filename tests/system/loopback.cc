#include "tests/system/loopback.h"

#include <netinet/in.h>
#include <sys/socket.h>

#include "baton/check.h"

namespace baton {
namespace {

sockaddr_in Parse(const std::string& address) {
  const int port = std::stoi(address.substr(address.rfind(':') + 1));
  return {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

sockaddr* Generic(sockaddr_in& address) { return reinterpret_cast<sockaddr*>(&address); }

}  // namespace

int NewSocket() { return socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0); }

bool Bind(int socket, const std::string& address) {
  sockaddr_in own = Parse(address);
  return bind(socket, Generic(own), sizeof own) == 0;
}

bool Connect(int socket, const std::string& address) {
  sockaddr_in target = Parse(address);
  return connect(socket, Generic(target), sizeof target) == 0;
}

std::string BindToFreePort(int socket) {
  sockaddr_in own{};
  socklen_t length = sizeof own;
  BATON_CHECK(Bind(socket, "127.0.0.1:0") && getsockname(socket, Generic(own), &length) == 0);
  return "127.0.0.1:" + std::to_string(ntohs(own.sin_port));
}

}  // namespace baton
