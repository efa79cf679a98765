#include "client/shell/terminal/interrupts.h"

#include <pthread.h>

#include <cerrno>
#include <cstdlib>

namespace baton::shell {

Interrupts::Interrupts() {
  sigemptyset(&signals_);
  sigaddset(&signals_, SIGINT);
  sigaddset(&signals_, SIGTERM);
  // A blocked signal is delivered even if it is ignored, which would defeat nohup.
  struct sigaction hangup {};
  sigaction(SIGHUP, nullptr, &hangup);
  if (hangup.sa_handler != SIG_IGN) sigaddset(&signals_, SIGHUP);
  pthread_sigmask(SIG_BLOCK, &signals_, nullptr);
  listener_ = std::jthread([this](const std::stop_token& quit) { Listen(quit); });
}

Interrupts::~Interrupts() {
  listener_.request_stop();
  pthread_kill(listener_.native_handle(), SIGINT);
}

std::stop_token Interrupts::BeginCommand() {
  const std::scoped_lock lock(mutex_);
  command_ = std::stop_source();
  if (received_ == SIGINT) received_ = 0;
  if (received_ != 0) command_.request_stop();
  return command_.get_token();
}

void Interrupts::EndCommand() {
  const std::scoped_lock lock(mutex_);
  command_ = std::stop_source(std::nostopstate);
}

int Interrupts::received() {
  const std::scoped_lock lock(mutex_);
  return received_;
}

void Interrupts::Die(int signal) {
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, signal);
  std::signal(signal, SIG_DFL);
  pthread_sigmask(SIG_UNBLOCK, &only, nullptr);
  std::raise(signal);
  std::_Exit(128 + signal);  // The first process of a container outlives its own signals.
}

void Interrupts::Listen(const std::stop_token& quit) {
  constexpr timespec kGrace{.tv_sec = 5};
  for (int fatal = 0;;) {
    const int signal = sigtimedwait(&signals_, nullptr, fatal != 0 ? &kGrace : nullptr);
    if (quit.stop_requested()) return;
    if (signal < 0 && errno == EAGAIN) Die(fatal);
    if (signal < 0) continue;

    const std::scoped_lock lock(mutex_);
    const auto now = std::chrono::steady_clock::now();
    if (!command_.stop_possible()) Die(signal);
    if (received_ != 0 && now - received_at_ >= std::chrono::seconds(1)) Die(signal);
    if (received_ == 0) received_at_ = now;
    if (signal != SIGINT) fatal = signal;
    received_ = fatal != 0 ? fatal : signal;
    command_.request_stop();
  }
}

}  // namespace baton::shell
