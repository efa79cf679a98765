#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "base/run_loop.h"
#include "tests/faults/ledger.h"
#include "tests/support/fake_clock.h"
#include "tests/support/fake_disk.h"
#include "txn/database.h"

namespace baton::faults {

// Sanitizers make each recovery many times dearer, so their sweeps try only one case in this many.
inline constexpr int kStride = BATON_SWEEP_STRIDE;

// All that a process leaves if it is killed, and what the next one owes its clients. The default is
// an empty disk.
struct Remains {
  std::shared_ptr<const FakeDisk> disk = std::make_shared<FakeDisk>();
  // It goes on to the end of the life, so it also knows the versions of commits then in flight.
  std::shared_ptr<const Ledger> ledger = std::make_shared<Ledger>();
  Position acknowledged = 0;
  std::string story = "an empty disk";  // How it came about.

  // Keeps none, some or most of what was not synced.
  Remains AfterPowerCut(Random& random) const;
};

// One run of the engine, from recovery to a clean stop, on a copy of a disk. It never really
// crashes: Now(), called from the disk's interceptor, gives what a crash at that I/O would leave.
// So one run yields all its crash points, however its threads happen to be scheduled.
//
// Threads:  the constructing one, which has one Life at a time. Now() from any.
// Lifetime: what Now() gives may be used once the life has stopped.
class Life {
 public:
  // Tiny segments and a tiny ring. Checkpoints happen only when asked for.
  static DatabaseOptions SmallOptions();

  Life(const Remains& past, Random& random, DatabaseOptions options = SmallOptions());
  ~Life();

  // Gives the engine's refusal, if it refuses. If it starts with wrong data, the test fails.
  Status Start();

  // Random commits, several in flight at once, and checkpoints. Gives the failures among them.
  std::vector<Status> Work(int steps);
  Status CommitOne();
  Status Checkpoint() { return database_->maintenance().Checkpoint(); }

  // Sends requests again under their idempotency ids. A survivor must give its first answer, and
  // one that is gone must commit now.
  void Retry();

  // Fails the test unless the engine shows just what has committed.
  void CheckData();

  Remains Now(const std::string& event) const;
  Remains Stop();

  FakeDisk& disk() { return *disk_; }
  bool log_failed() const { return log_failed_.load(); }

 private:
  Task<Result<Commit>> Transact(const OneShot& request);
  Task<Result<Commit>> Send(std::size_t index);
  std::vector<Item> ScanAll();
  void Promise(Position version);  // No crash may lose the commits up to here.

  const Remains past_;
  Random& random_;
  const std::unique_ptr<FakeDisk> disk_;
  FakeClock clock_;
  DatabaseOptions options_;
  std::atomic<bool> log_failed_ = false;

  // The past's until recovery is done, since another crash may yet bring back what this one drops.
  mutable std::mutex mutex_;  // Taken after the disk's.
  std::shared_ptr<const Ledger> binding_ledger_;
  Position acknowledged_;

  const std::shared_ptr<Ledger> ledger_;
  RunLoop loop_;
  std::unique_ptr<Database> database_;
};

// Fails the test unless the engine starts with the right data and takes a commit. Gives what is
// left after that.
Remains ExpectRecovery(const Remains& remains, Random& random, bool then_checkpoint = false);

}  // namespace baton::faults
