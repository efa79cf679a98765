// Crashes before every I/O of random workloads, and recovers each time.

#include <fmt/core.h>

#include <functional>
#include <set>

#include "tests/faults/life.h"
#include "tests/support/assertions.h"
#include "tests/support/seed.h"

namespace baton::faults {
namespace {

struct CrashPoint {
  FakeDisk::Io io;  // The first that did not happen.
  Remains remains;
};

bool InTier(const FakeDisk::Io& io) { return io.path.native().find("/tier") != std::string::npos; }

bool SyncsOurDirectory(const FakeDisk::Io& io) {
  return io.kind == FakeDisk::Io::Kind::kSyncDirectory && !InTier(io);
}

class CrashSweep : public testing::Test {
 protected:
  using Check = std::function<void(const CrashPoint&)>;

  // Runs `work` in a life that starts from `past`. Gives what a kill before each I/O would leave,
  // and last what a clean stop does.
  std::vector<CrashPoint> PointsOf(const Remains& past, const std::function<void(Life&)>& work) {
    std::vector<CrashPoint> points;
    Life life(past, random_, options_);
    life.disk().Intercept([&](const FakeDisk::Io& io) {
      const std::string event = fmt::format("a kill at I/O {}, {}", points.size(), io.ToString());
      points.push_back({io, life.Now(event)});
      return true;
    });
    const Status started = life.Start();
    EXPECT_OK(started) << "after " << past.story;
    if (started.ok()) work(life);
    Remains stopped = life.Stop();
    points.push_back({{}, std::move(stopped)});
    return points;
  }

  // Follows data directories from their set-up through restarts and crashes, and gives `check`
  // every point on the way, until it has counted enough and the workload has done all that it
  // should.
  void Sweep(int quick_points, const Check& check) {
    const int wanted = TestRounds(quick_points) / kStride;
    Remains past;
    for (int lives = 1; counted_ < wanted || seen_.size() < kMilestones; ++lives) {
      ASSERT_LT(lives, wanted) << "the workload only ever " << testing::PrintToString(seen_);
      const std::vector<CrashPoint> points = PointsOf(past, [](Life& life) {
        for (const Status& failure : life.Work(48)) ADD_FAILURE() << failure.ToString();
      });
      for (const CrashPoint& point : points) {
        if (HasFailure()) return;
        NoteMilestone(point.io);
        if (random_() % kStride == 0) check(point);
      }
      const CrashPoint& late = points[points.size() - 1 - random_() % (points.size() / 4)];
      past = lives % 4 == 0       ? Remains()
             : random_() % 4 == 0 ? points.back().remains
                                  : KillOrCut(late.remains);
    }
    fmt::print("recovered at {} crash points\n", counted_);
  }

  Remains KillOrCut(const Remains& remains) {
    return random_() % 3 == 0 ? remains : remains.AfterPowerCut(random_);
  }

  // The tier is opened for writing only by a checkpoint, which is dear. So that is tried mostly
  // where the crash was in the tier.
  Remains Recover(const FakeDisk::Io& io, const Remains& remains) {
    return ExpectRecovery(remains, random_, random_() % (InTier(io) ? 3 : 20) == 0);
  }

  // Such points are few, and often only one subset of the directory's changes does harm.
  void RecoverFromPowerCuts(const FakeDisk::Io& io, const Remains& remains) {
    for (int cuts = SyncsOurDirectory(io) ? 8 : 1; cuts > 0 && !HasFailure(); --cuts) {
      Recover(io, remains.AfterPowerCut(random_));
    }
  }

  int counted_ = 0;  // Points, however many ways each was tried.
  Random random_{TestSeed()};
  DatabaseOptions options_ = Life::SmallOptions();

 private:
  static constexpr std::size_t kMilestones = 5;

  void NoteMilestone(const FakeDisk::Io& io) {
    using enum FakeDisk::Io::Kind;
    if (io.kind == kRename && io.path.filename() == "FORMAT.new") seen_.insert("set up");
    if (io.kind == kRename && io.path.extension() == ".wal") seen_.insert("recycled a segment");
    if (io.kind == kRemove && io.path.extension() == ".wal") seen_.insert("deleted a segment");
    if (io.kind == kWrite && io.path.extension() == ".sst") seen_.insert("compacted");
    if (io.kind == kRemove && io.path.stem().native().starts_with("MANIFEST")) {
      seen_.insert("replaced a manifest");
    }
  }

  std::set<std::string> seen_;
};

// These three make 2,000 points at least, and 100,000 in long mode.

TEST_F(CrashSweep, PowerCutAtEveryIo) {
  Sweep(1000, [this](const CrashPoint& point) {
    ++counted_;
    RecoverFromPowerCuts(point.io, point.remains);
  });
}

// The second run can read what the first never synced, and must not build on it unless it does.
TEST_F(CrashSweep, KillAtEveryIoThenRestartThenPowerCut) {
  Sweep(500, [this](const CrashPoint& point) {
    ++counted_;
    RecoverFromPowerCuts(point.io, Recover(point.io, point.remains));
  });
}

TEST_F(CrashSweep, SecondCrashAtEveryIoOfRecovery) {
  Sweep(500, [this](const CrashPoint& first) {
    // A kill with a directory unsynced leaves recovery the most to get wrong.
    const bool promising = SyncsOurDirectory(first.io);
    if (random_() % (promising ? 4 : 64) != 0) return;
    const auto first_steps = [this](Life& life) {
      EXPECT_OK(life.CommitOne());
      EXPECT_OK(random_() % 4 == 0 ? life.Checkpoint() : Status());
    };
    const Remains past = promising ? first.remains : KillOrCut(first.remains);
    for (const CrashPoint& second : PointsOf(past, first_steps)) {
      ++counted_;
      RecoverFromPowerCuts(second.io, second.remains);
      if (random_() % 4 == 0) Recover(second.io, second.remains);
    }
  });
}

// A crash may lose the latest commits, but it leaves a prefix, and a clean stop loses none.
TEST_F(CrashSweep, AsyncDurability) {
  options_.log.durability = wal::Durability::kAsync;
  Sweep(500, [this](const CrashPoint& point) {
    ++counted_;
    RecoverFromPowerCuts(point.io,
                         random_() % 4 == 0 ? Recover(point.io, point.remains) : point.remains);
  });
}

}  // namespace
}  // namespace baton::faults
