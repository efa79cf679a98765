#include "tests/system/relay.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <utility>

#include "baton/check.h"
#include "tests/system/loopback.h"

namespace baton {
namespace {

constexpr int kPollMs = 2;

}  // namespace

Relay::Relay(std::string server_address)
    : server_address_(std::move(server_address)),
      listener_(NewSocket()),
      address_(BindToFreePort(listener_)) {
  BATON_CHECK(listen(listener_, 8) == 0);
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
    if (Connect(server, server_address_)) Forward(client, server, stop);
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
