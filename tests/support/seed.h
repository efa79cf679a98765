#pragma once

#include <cstdint>

namespace baton {

// The seed of the running test: BATON_TEST_SEED if set, else a fresh one in long mode and a fixed
// one otherwise. Prints the command that replays the test.
std::uint64_t TestSeed();

// `quick` rounds, or fifty times as many when BATON_TEST_LONG is set.
int TestRounds(int quick);

}  // namespace baton
