#include "tests/system/relay.h"

#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>

#include "base/check.h"

namespace baton {
namespace {

constexpr int kPollMs = 2;

int NewSocket() { return socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0); }

sockaddr_in Loopback(int port) {
  return {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

sockaddr* Generic(sockaddr_in& address) { return reinterpret_cast<sockaddr*>(&address); }

}  // namespace

Relay::Relay(const std::string& server_address)
    : server_port_(std::stoi(server_address.substr(server_address.rfind(':') + 1))),
      listener_(NewSocket()) {
  sockaddr_in address = Loopback(0);
  socklen_t length = sizeof address;
  BATON_CHECK(bind(listener_, Generic(address), length) == 0 && listen(listener_, 8) == 0 &&
              getsockname(listener_, Generic(address), &length) == 0);
  address_ = "127.0.0.1:" + std::to_string(ntohs(address.sin_port));
  thread_ = std::jthread([this](const std::stop_token& stop) { Serve(stop); });
}

Relay::~Relay() {
  thread_.request_stop();
  thread_.join();
  close(listener_);
}

void Relay::Serve(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    pollfd arrival{listener_, POLLIN};
    if (poll(&arrival, 1, kPollMs) <= 0) continue;
    const int client = accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC);
    const int server = NewSocket();
    sockaddr_in address = Loopback(server_port_);
    if (connect(server, Generic(address), sizeof address) == 0) Forward(client, server, stop);
    muted_ = false;
    cut_ = false;
    close(client);
    close(server);
  }
}

void Relay::Forward(int client, int server, const std::stop_token& stop) {
  std::array<char, 16384> buffer{};
  while (!cut_ && !stop.stop_requested()) {
    std::array<pollfd, 2> ends = {{{client, POLLIN}, {server, POLLIN}}};
    poll(ends.data(), ends.size(), kPollMs);
    for (const pollfd& from : ends) {
      if (from.revents == 0) continue;
      const ssize_t bytes = read(from.fd, buffer.data(), buffer.size());
      if (bytes <= 0) return;
      if (from.fd == server && muted_) continue;
      const int to = from.fd == client ? server : client;
      if (send(to, buffer.data(), bytes, MSG_NOSIGNAL) != bytes) return;
    }
  }
}

}  // namespace baton
