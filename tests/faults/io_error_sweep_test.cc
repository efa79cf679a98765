// Runs one workload again and again, and each time the next of its I/Os goes wrong.

#include <fmt/core.h>

#include <functional>
#include <thread>

#include "tests/faults/life.h"
#include "tests/support/assertions.h"
#include "tests/support/seed.h"

namespace baton::faults {
namespace {

// The engine tries a failed allocation again on real time.
Status MakeRoomAndCommit(Life& life) {
  for (int tries = 0;; ++tries) {
    life.disk().SetFull(false);
    Status status = life.CommitOne();
    if (status.code() != Code::kUnavailable || life.log_failed() || tries == 3000) return status;
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

class IoErrorSweep : public testing::Test {
 protected:
  using Kind = FakeDisk::Io::Kind;

  struct Plan {
    std::function<bool(Kind)> applies;
    std::function<bool(FakeDisk&)> fault;  // Gives whether the chosen I/O goes ahead.
    std::string cause;                     // What every error must say.
    bool may_stop_the_log;
  };

  // Over the first set-up, and over a restart whose tier is about to be compacted.
  void Sweep(const Plan& plan) {
    for (int round = 0; round < TestRounds(1); round += 5) {  // Ten in long mode.
      SweepOver({}, 1, plan);
      SweepOver(UsedDirectory(), 18, plan);
    }
    fmt::print("injected {} faults\n", injected_);
    EXPECT_GE(injected_, 40 / kStride);
  }

  Random random_{TestSeed()};

 private:
  Remains UsedDirectory() {
    Life life({}, random_);
    const Status started = life.Start();
    EXPECT_OK(started);
    EXPECT_TRUE(started.ok() && life.Work(22).empty());
    return life.Stop();
  }

  void SweepOver(const Remains& past, int steps, const Plan& plan) {
    const std::uint64_t workload = random_();
    // Threads interleave differently each time, so the nth I/O is not always the same one.
    int nth = static_cast<int>(random_() % kStride);
    while (!HasFailure() && Try(past, Random(workload), steps, plan, nth)) nth += kStride;
  }

  // False if the workload had too few I/Os.
  bool Try(const Remains& past, Random workload, int steps, const Plan& plan, int nth) {
    std::optional<FakeDisk::Io> struck;
    std::vector<Remains> aftermath;
    {
      Life life(past, workload);
      life.disk().Intercept([&](const FakeDisk::Io& io) {
        if (struck) aftermath.push_back(life.Now("a kill before " + io.ToString()));
        if (!plan.applies(io.kind) || nth-- != 0) return true;
        struck = io;
        return plan.fault(life.disk());
      });
      const std::vector<Status> failures = Endure(life, steps, past);
      Remains stopped = life.Stop();
      aftermath.push_back(std::move(stopped));
      if (!struck) return false;
      Judge(*struck, failures, life.log_failed(), plan);
    }

    ++injected_;
    SCOPED_TRACE("the fault came at " + struck->ToString());
    // Soon after the fault, while the engine is still dealing with it, and when all is over.
    const Remains& soon = aftermath[random_() % std::min<std::size_t>(aftermath.size(), 12)];
    for (const Remains& remains : {soon, aftermath.back()}) {
      const bool cut_first = random_() % 2 == 0;
      const Remains next = ExpectRecovery(cut_first ? remains.AfterPowerCut(random_) : remains,
                                          random_, random_() % 4 == 0);
      if (!cut_first) ExpectRecovery(next.AfterPowerCut(random_), random_);
    }
    return true;
  }

  // Works through the fault, then makes room. Unless the log has failed, all must work again.
  static std::vector<Status> Endure(Life& life, int steps, const Remains& past) {
    if (const Status started = life.Start(); !started.ok()) {
      const bool full = life.disk().free_bytes() < wal::kSegmentBytesMin;
      EXPECT_FALSE(full && past.acknowledged > 0)
          << "no restart on a full disk: " << started.ToString();
      return {started};
    }
    std::vector<Status> failures = life.Work(steps);
    life.CheckData();

    // The fault may come only now, and RocksDB may report an earlier one once more.
    Status status;
    for (int tries = 0; tries < 3 && (tries == 0 || !status.ok()); ++tries) {
      status = MakeRoomAndCommit(life);
      if (status.ok()) status = life.Checkpoint();
      if (!status.ok()) failures.push_back(status);
    }
    EXPECT_TRUE(status.ok() || life.log_failed()) << status.ToString();
    return failures;
  }

  static void Judge(const FakeDisk::Io& struck, const std::vector<Status>& failures,
                    bool log_failed, const Plan& plan) {
    SCOPED_TRACE("the fault came at " + struck.ToString());
    const bool in_log = struck.path.extension() == ".wal" || struck.path.filename() == "wal";
    const bool in_doubt = in_log && struck.kind != Kind::kRename && struck.kind != Kind::kRemove;
    if (plan.may_stop_the_log && in_doubt) {
      EXPECT_TRUE(log_failed || !failures.empty()) << "the failure went unnoticed";
    } else {
      EXPECT_FALSE(log_failed) << "the log failed needlessly";
    }
    if (log_failed) return;
    for (const Status& failure : failures) {
      EXPECT_NE(failure.message().find(plan.cause), std::string::npos) << failure.ToString();
    }
  }

  int injected_ = 0;
};

bool Fail(FakeDisk& /*disk*/) { return false; }

TEST_F(IoErrorSweep, EveryWriteStopsHalfway) {
  Sweep({[](Kind kind) { return kind == Kind::kWrite; }, Fail, "Input/output error", true});
}

TEST_F(IoErrorSweep, EverySyncFails) {
  const auto syncs = [](Kind kind) { return kind == Kind::kSync || kind == Kind::kSyncDirectory; };
  Sweep({syncs, Fail, "Input/output error", true});
}

TEST_F(IoErrorSweep, EveryChangeToADirectoryFails) {
  const auto changes = [](Kind kind) {
    return kind == Kind::kCreate || kind == Kind::kRename || kind == Kind::kRemove;
  };
  Sweep({changes, Fail, "Input/output error", true});
}

TEST_F(IoErrorSweep, DiskFillsUpAtEveryWrite) {
  const auto fill = [this](FakeDisk& disk) {
    // What the engine frees is its own to use again, or is taken by someone else at once.
    disk.SetCapacity(random_() % 2 == 0 ? disk.used_bytes() + random_() % 200 : 0);
    return true;
  };
  Sweep({[](Kind kind) { return kind == Kind::kWrite; }, fill, "No space left on device", false});
}

}  // namespace
}  // namespace baton::faults
