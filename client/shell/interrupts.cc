#include "client/shell/interrupts.h"

#include <pthread.h>

#include <csignal>

namespace baton::shell {
namespace {

sigset_t OnlySigint() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  return signals;
}

}  // namespace

Interrupts::Interrupts() {
  const sigset_t signals = OnlySigint();
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  listener_ = std::jthread([this](const std::stop_token& quit) { Listen(quit); });
}

Interrupts::~Interrupts() {
  listener_.request_stop();
  pthread_kill(listener_.native_handle(), SIGINT);
}

std::stop_token Interrupts::BeginCommand() {
  const std::lock_guard lock(mutex_);
  command_ = std::stop_source();
  return command_.get_token();
}

void Interrupts::EndCommand() {
  const std::lock_guard lock(mutex_);
  command_ = std::stop_source(std::nostopstate);
}

void Interrupts::Listen(const std::stop_token& quit) {
  const sigset_t signals = OnlySigint();
  for (int signal = 0; sigwait(&signals, &signal) == 0 && !quit.stop_requested();) {
    const std::lock_guard lock(mutex_);
    if (command_.request_stop()) continue;
    pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
    std::raise(SIGINT);
  }
}

}  // namespace baton::shell
