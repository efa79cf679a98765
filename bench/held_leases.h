#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <stop_token>
#include <thread>
#include <vector>

#include "base/clock.h"
#include "bench/store.h"
#include "bench/table.h"
#include "bench/workload.h"

namespace baton::bench {

// Leases, each with a key of its own that no workload writes. Each is renewed every 3 seconds, and
// the renewals are spread evenly over that time.
//
// Threads:  the store's owner. A thread of its own sends the renewals.
// Lifetime: ends before the store, which must be a server unless `count` is 0.
class HeldLeases {
 public:
  HeldLeases(Store& store, std::uint32_t count);
  ~HeldLeases() { StopRenewing(); }
  HeldLeases(const HeldLeases&) = delete;
  HeldLeases& operator=(const HeldLeases&) = delete;

  // Returns once every lease has its key.
  Status Open();

  // Stops renewing, and gives how many renewals there were since Open.
  Result<Figures> Stop();
  // Counts the leases whose keys are still there, and revokes them all.
  Result<Check> Close();

 private:
  using Step = Task<Status> (HeldLeases::*)(std::uint32_t row);

  Status ForEachRow(Step step);
  Task<Status> TakeRows(Step step, std::atomic<std::uint32_t>& next);
  Task<Status> Grant(std::uint32_t row);
  Task<Status> Revoke(std::uint32_t row);

  void RenewInTurn(Instant start, const std::stop_token& stop);
  void Renew(LeaseId lease);
  void StopRenewing();

  Store& store_;
  client::Client* const library_;
  const Table table_;
  std::vector<std::atomic<LeaseId>> leases_;  // By row. 0 until it is granted.
  Instant opened_at_;
  std::atomic<std::uint64_t> renewals_ = 0;
  std::atomic<int> in_flight_ = 0;
  std::mutex mutex_;
  Status failure_;  // Of a renewal. Guarded by `mutex_` while any is in flight.
  std::jthread renewer_;
};

}  // namespace baton::bench
