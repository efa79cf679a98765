#pragma once

// Loads that could each take a server's memory far beyond its data. All keep within what the docs
// say must fit, so any refusal is a fault, but for new ids once they have used up their budget.

#include <chrono>
#include <cstdint>
#include <string>

#include "baton/client.h"

namespace baton::stress {

enum class Pressure : std::uint8_t {
  kChurn,       // Fills a sixth of the memory with new keys, and deletes them.
  kOverwrites,  // Fills it to 80%, and overwrites at random.
  kSizes,       // Fills it to 60% with values of one size, and deletes nine in ten.
  kIds,         // Adds with new ids, beside puts without.
};

// Does that again and again until the time is up, and at least once. It goes on from what an
// earlier call left. Gives a line that says how much it did.
Result<std::string> Press(client::Client& client, Pressure pressure, std::uint64_t seed,
                          std::chrono::seconds duration);

}  // namespace baton::stress
