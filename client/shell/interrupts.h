#pragma once

#include <mutex>
#include <stop_token>
#include <thread>

namespace baton::shell {

// Turns Ctrl-C into a stop request for the running command, so that giving up on a lock does not
// cost the session. Between commands, or a second time in one, it ends the program as usual.
//
// Threads:  any method, from any thread.
// Lifetime: made before any other thread starts, since they must inherit its signal mask.
class Interrupts {
 public:
  Interrupts();
  ~Interrupts();

  std::stop_token BeginCommand();
  void EndCommand();

 private:
  void Listen(const std::stop_token& quit);

  std::mutex mutex_;
  std::stop_source command_{std::nostopstate};
  std::jthread listener_;
};

}  // namespace baton::shell
