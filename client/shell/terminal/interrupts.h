#pragma once

#include <chrono>
#include <csignal>
#include <mutex>
#include <stop_token>
#include <thread>

namespace baton::shell {

// Turns Ctrl-C, SIGTERM and SIGHUP into a stop request for the running command, so that it can give
// up a lock wait, remove a partial file or say where to resume. The signal ends the program as
// usual between commands, when it is repeated a second or more later, or, unless it is Ctrl-C, when
// the command has not ended within a few seconds.
//
// Threads:  any method, from any thread.
// Lifetime: made before any other thread starts, since they must inherit its signal mask.
class Interrupts {
 public:
  Interrupts();
  ~Interrupts();

  // Also ends the command before, if EndCommand has not.
  std::stop_token BeginCommand();
  void EndCommand();

  // The signal that stopped the latest command, or 0. Any but SIGINT stays for good.
  int received();

  // Ends the program as `signal` would have, so that a calling script stops too.
  [[noreturn]] static void Die(int signal);

 private:
  void Listen(const std::stop_token& quit);

  sigset_t signals_{};
  std::mutex mutex_;
  std::stop_source command_{std::nostopstate};
  int received_ = 0;
  std::chrono::steady_clock::time_point received_at_;
  std::jthread listener_;
};

}  // namespace baton::shell
