#pragma once

#include <atomic>
#include <stop_token>
#include <string>
#include <thread>

namespace baton {

// A network that can lose replies: forwards one loopback connection at a time to a test's server.
//
// Threads: any method, from any thread.
class Relay {
 public:
  explicit Relay(std::string server_address);
  ~Relay();

  const std::string& address() const { return address_; }

  // Drops all that the server sends from now on, until the connection ends.
  void Mute() { muted_ = true; }
  // Ends the connection. The next one works.
  void Cut() { cut_ = true; }

 private:
  void Serve(const std::stop_token& stop);
  void Forward(int client, int server, const std::stop_token& stop);

  const std::string server_address_;
  const int listener_;
  const std::string address_;
  std::atomic<bool> muted_ = false;
  std::atomic<bool> cut_ = false;
  std::jthread thread_;
};

}  // namespace baton
