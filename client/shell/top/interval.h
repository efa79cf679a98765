#pragma once

// What a server did between two looks at its totals.

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "baton/admin.h"
#include "client/shell/readable.h"

namespace baton::shell {

struct Sample {
  client::ServerStatus status;
  std::vector<client::WaitTotals> waits;
  client::LockListing locks;
  // On our clock. The server took it at some time between the two.
  std::chrono::steady_clock::time_point asked_at;
  std::chrono::steady_clock::time_point answered_at;
  std::string leader;  // Its name, in a cluster that has one.
};

struct Interval {
  struct Waiting {
    std::string subject;  // A kind of wait, or a key.
    double per_s = 0;
    std::optional<Elapsed> mean;
  };

  std::chrono::milliseconds length{0};
  bool restarted = false;  // Then it began when the server did.

  double requests_per_s = 0;
  double failed_requests_per_s = 0;
  double commits_per_s = 0;
  double conflicts_per_s = 0;
  std::optional<double> commits_per_sync;
  std::optional<Elapsed> mean_latency;
  // Those with any wait that ended in the interval, the most frequent first.
  std::vector<Waiting> waits;
  std::vector<Waiting> hottest;

  // At its end.
  client::ServerStatus status;
  std::string leader;
  std::vector<client::LockListing::Lock> queues;  // The longest first.
};

Interval Between(const Sample& earlier, const Sample& later);

}  // namespace baton::shell
