#pragma once

// Two ways to run workers against each other.

#include <functional>
#include <random>
#include <vector>

#include "tests/checker/worker.h"

namespace baton::history {

// Called on each worker's thread. It makes a driver there, and passes it to `work`.
using Connect = std::function<void(const std::function<void(Driver&)>& work)>;

// Runs rounds of workers on threads of their own, and fails the test at the first anomaly, or if
// too few commit or conflict for the run to mean anything.
void ExpectSerializableOnThreads(const Connect& connect, Mix mix, int rounds, int threads = 5);

// Gives each driver a worker, and has them take random turns on this thread until each has made
// `attempts`. The same seed gives the same history. About half the keys start out with a value.
History Interleave(const std::vector<Driver*>& drivers, Mix mix, int attempts,
                   std::mt19937_64& random);

}  // namespace baton::history
