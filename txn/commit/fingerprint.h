#pragma once

#include <cstdint>
#include <string_view>

#include "baton/one_shot.h"

namespace baton {

// A hash of what a request asked for, which tells a repeat from another use of its idempotency id.
// It is stored on disk, so how it is made can never change.
//
// Threads: one at a time.
class Fingerprint {
 public:
  Fingerprint& Add(std::string_view bytes);
  Fingerprint& Add(std::uint64_t number);
  Fingerprint& Add(const Bounds& bounds);
  Fingerprint& Add(const Operation& operation);
  Fingerprint& Add(const OneShot& request);

  std::uint64_t value() const { return value_; }

 private:
  std::uint64_t value_ = 0;
};

}  // namespace baton
