#pragma once

#include <algorithm>
#include <cstdint>

#include "baton/status.h"
#include "bench/histogram.h"

namespace baton::bench {

// What one client did, or several together.
struct Counts {
  // Over the whole run.
  std::uint64_t commits = 0;
  std::uint64_t retries = 0;
  std::uint64_t retries_max = 0;  // Of one transaction.
  std::uint64_t errors = 0;
  Status error;  // One of them.

  std::uint64_t measured_commits = 0;  // Acknowledged within the measured window.

  void Merge(const Counts& other) {
    commits += other.commits;
    retries += other.retries;
    retries_max = std::max(retries_max, other.retries_max);
    errors += other.errors;
    if (error.ok()) error = other.error;
    measured_commits += other.measured_commits;
  }
};

// What several clients did, and how long it took them.
struct Score : Counts {
  // Of commits after the warm-up. Those that outlast the window are in it, or a client that starved
  // to the end would leave no trace.
  Histogram latency_ns;
};

}  // namespace baton::bench
