#include "base/clock.h"

namespace baton {
namespace {

class SystemClock final : public Clock {
 public:
  Instant Now() const override { return std::chrono::steady_clock::now(); }

  UnixMillis WallTime() const override {
    const auto since_1970 = std::chrono::system_clock::now().time_since_epoch();
    return std::chrono::duration_cast<std::chrono::milliseconds>(since_1970).count();
  }
};

}  // namespace

Clock& Clock::System() {
  // Never destroyed, since a database's threads may still run while the process exits.
  static SystemClock& clock = *new SystemClock;
  return clock;
}

}  // namespace baton
