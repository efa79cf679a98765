#pragma once

// SIGINT and SIGTERM end a run early but in good order, so that it still reports and tidies up.

#include "base/clock.h"

namespace baton::bench {

// Keeps both signals for SleepUnlessInterrupted. Call it before any other thread starts.
void HoldInterrupts();

// False if one of them came first, or had already come.
[[nodiscard]] bool SleepUnlessInterrupted(Instant until);

}  // namespace baton::bench
