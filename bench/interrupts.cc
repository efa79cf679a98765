#include "bench/interrupts.h"

#include <algorithm>
#include <csignal>

namespace baton::bench {
namespace {

sigset_t Interrupts() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  return signals;
}

}  // namespace

void HoldInterrupts() {
  const sigset_t signals = Interrupts();
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

bool SleepUnlessInterrupted(Instant until) {
  const sigset_t signals = Interrupts();
  const std::chrono::nanoseconds left = until - std::min(until, std::chrono::steady_clock::now());
  const timespec timeout{.tv_sec = left.count() / std::nano::den,
                         .tv_nsec = left.count() % std::nano::den};
  return sigtimedwait(&signals, nullptr, &timeout) < 0;
}

}  // namespace baton::bench
