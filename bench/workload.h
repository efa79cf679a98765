#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "bench/options.h"
#include "bench/random.h"
#include "bench/store.h"

namespace baton::bench {

// A group of clients that all do the same thing.
struct Role {
  std::string_view name;
  int clients = 0;
  // Not 0 for clients that set the scene instead of going flat out: each starts a transaction this
  // often. They come on top of --clients.
  std::chrono::milliseconds period{0};

  bool paced() const { return period.count() != 0; }
};

// One closed loop, as a workload sees it.
struct Client {
  Session& session;
  std::size_t role;  // An index into Workload::Roles.
  Random random;
  std::size_t index = 0;           // Among all clients.
  std::uint64_t transactions = 0;  // Before this one.
};

// Something that must hold of the data after a run.
struct Check {
  std::string_view name;
  std::int64_t expected = 0;
  std::int64_t found = 0;

  bool passed() const { return expected == found; }
};

using Checks = std::vector<Check>;

// Threads: Load and LeadIn, then Transact from many threads at once, then Finish and Verify.
class Workload {
 public:
  virtual ~Workload() = default;

  virtual std::vector<Role> Roles(int clients) const { return {{"client", clients}}; }

  // Not 0 for a workload whose rate is also given in keys.
  virtual std::uint64_t KeysPerCommit() const { return 0; }

  // Where it writes.
  virtual KeyRange Range() const = 0;

  // Puts its keys in their starting state, whatever an earlier run left.
  virtual Task<Status> Load(Session& session) = 0;

  // For work that starts before the clients and goes on beside them, outside their score. Both
  // block the store's owner. Finish must follow a LeadIn that succeeds, and gives that work's
  // figures.
  virtual Status LeadIn(Store& /*store*/) { return {}; }
  virtual Result<Figures> Finish() { return Figures(); }

  // One transaction, with all its retries.
  virtual Task<Outcome> Transact(Client& client) = 0;

  // `commits` is how many were acknowledged, in all.
  virtual Task<Result<Checks>> Verify(Session& /*session*/, std::int64_t /*commits*/) {
    co_return Checks();
  }
};

struct WorkloadKind {
  std::string_view name;
  std::string_view summary;
  int clients;         // The default.
  std::uint32_t keys;  // Likewise. 0 if --keys does not apply.
  std::uint32_t keys_min;
  std::unique_ptr<Workload> (*make)(const Options&);
  bool reuses_keys = false;  // Its keys are as good after a run as before, so --loaded applies.
};

std::span<const WorkloadKind> WorkloadKinds();

// point_workloads.cc
std::unique_ptr<Workload> MakePointRead(const Options& options);
std::unique_ptr<Workload> MakePointWrite(const Options& options);
std::unique_ptr<Workload> MakeReadModifyWrite(const Options& options);

// past_workload.cc
std::unique_ptr<Workload> MakePastRead(const Options& options);

// hot_workloads.cc
std::unique_ptr<Workload> MakeHotRows(const Options& options);
std::unique_ptr<Workload> MakeHotKey(const Options& options);
std::unique_ptr<Workload> MakeHotKeyTxn(const Options& options);

// scan_workloads.cc
inline constexpr std::uint32_t kSsiScanRows = 20;
std::unique_ptr<Workload> MakeSsi(const Options& options);
std::unique_ptr<Workload> MakeStorm(const Options& options);

// transfer_workload.cc
std::unique_ptr<Workload> MakeTransfer(const Options& options);

// bulk_workload.cc
std::unique_ptr<Workload> MakeBulkInsert(const Options& options);

// ycsb_workload.cc
std::unique_ptr<Workload> MakeYcsb(const Options& options);

// jobs_workload.cc
std::unique_ptr<Workload> MakeJobs(const Options& options);

}  // namespace baton::bench
