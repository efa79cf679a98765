#pragma once

namespace baton {

[[noreturn]] void CheckFailed(const char* condition, const char* file, int line);

}  // namespace baton

// Stops the process when one of our own invariants is broken, in every build. Bytes from a client
// or a disk must never be able to trigger it.
#define BATON_CHECK(condition) \
  ((condition) ? void() : ::baton::CheckFailed(#condition, __FILE__, __LINE__))
