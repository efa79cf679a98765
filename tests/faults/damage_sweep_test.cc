// Flips one bit of a data directory at a time. The engine must start with the right data, or refuse
// and say where the damage is.

#include <fmt/core.h>

#include <functional>

#include "tests/faults/life.h"
#include "tests/support/assertions.h"
#include "tests/support/seed.h"

namespace baton::faults {
namespace {

bool IsSegment(const Path& file) { return file.extension() == ".wal"; }
bool IsTable(const Path& file) { return file.extension() == ".sst"; }
bool IsManifest(const Path& file) { return file.filename().native().starts_with("MANIFEST"); }

// Where the frame starts that holds this byte of a segment. No value of the workload has the magic.
std::size_t FrameAround(std::size_t offset, std::string_view segment) {
  offset -= offset % kBlockBytes;
  while (offset > 0 && segment.substr(offset + 8, 4) != "BATW") offset -= kBlockBytes;
  return offset;
}

class DamageSweep : public testing::Test {
 protected:
  using Filter = std::function<bool(const Path&)>;

  // A directory with several tables and a cut log, whose last commits are in the log alone.
  Remains Used(bool sealed) {
    DatabaseOptions options = Life::SmallOptions();
    options.log.seal_after = std::chrono::hours(1);
    Life life({}, random_, options);
    BATON_CHECK(life.Start().ok());
    EXPECT_TRUE(life.Work(48).empty());
    for (int i = 0; i < 20; ++i) EXPECT_OK(life.CommitOne());
    const Position before_last = life.Now("").acknowledged;
    EXPECT_OK(life.CommitOne());
    Remains killed = life.Now("a kill before the seal");
    // Damage to an unsealed last flush cannot be told from a torn one, and may cost that flush.
    killed.acknowledged = before_last;
    const Remains stopped = life.Stop();
    return (sealed ? stopped : killed).AfterPowerCut(random_);
  }

  void Sweep(int quick_flips, bool sealed, const Filter& applies) {
    int refusals = 0;
    const int flips = TestRounds(quick_flips) / kStride;
    Remains intact;
    std::vector<Path> files;
    for (int flip = 0; flip < flips && !HasFailure(); ++flip) {
      if (flip % 200 == 0) {
        intact = Used(sealed);
        files.clear();
        for (const auto& [file, bytes] : intact.disk->FileSizes()) {
          if (bytes > 0 && applies(file)) files.push_back(file);
        }
        ASSERT_FALSE(files.empty());
      }
      if (Refuses(intact, files[random_() % files.size()])) ++refusals;
    }
    fmt::print("{} of {} flips were refused, and the rest did no harm\n", refusals, flips);
    EXPECT_GT(refusals, 0);
  }

 private:
  // Most of a segment is padding, so the starts of blocks and bytes in use get more than their
  // share.
  std::size_t ChooseOffset(const std::string& bytes) {
    std::size_t offset = random_() % bytes.size();
    if (bytes.size() % kBlockBytes != 0) return offset;
    if (random_() % 3 == 0) return offset - offset % kBlockBytes + random_() % 64;
    for (int tries = 0; tries < 50 && bytes[offset] == 0; ++tries) {
      offset = random_() % bytes.size();
    }
    return offset;
  }

  bool Refuses(Remains remains, const Path& file) {
    std::unique_ptr<FakeDisk> disk = remains.disk->AfterKill();
    std::size_t offset = 0;
    const std::string intact = Must(disk->Read(file));
    disk->Damage(file, [&](std::string& bytes) {
      offset = ChooseOffset(bytes);
      const int bit = static_cast<int>(random_() % 8);
      bytes[offset] = static_cast<char>(bytes[offset] ^ (1 << bit));
      remains.story += fmt::format("\n  then a flip of bit {} of byte {} of {} in {}", bit, offset,
                                   bytes.size(), file.native());
    });
    remains.disk = std::move(disk);

    Life life(remains, random_);
    const Status refusal = life.Start();
    if (refusal.ok()) return false;
    SCOPED_TRACE(refusal.ToString() + "\nafter " + remains.story);
    const std::string& message = refusal.message();
    // One digit for another is just what a newer server would have written.
    if (file.filename() == "FORMAT" && HasCode(refusal, Code::kInvalidArgument, "has format ")) {
      return true;
    }
    const std::string name = IsManifest(file) ? "MANIFEST" : file.filename();
    EXPECT_NE(message.find(name), std::string::npos) << "the file is not named";
    if (IsSegment(file)) {
      const std::string place = fmt::format("at byte {}", FrameAround(offset, intact));
      EXPECT_TRUE(message.ends_with(place)) << "expected " << place;
    }
    return true;
  }

  Random random_{TestSeed()};
};

TEST_F(DamageSweep, SealedLog) { Sweep(400, true, IsSegment); }

TEST_F(DamageSweep, UnsealedLogLosesAtMostItsLastFlush) { Sweep(400, false, IsSegment); }

TEST_F(DamageSweep, Tables) { Sweep(400, true, IsTable); }

TEST_F(DamageSweep, OtherFiles) {
  // The checkpoint's scratch file, if it is still there, is another name of a table.
  Sweep(400, true, [](const Path& file) {
    return !IsSegment(file) && !IsTable(file) && file.extension() != ".partial";
  });
}

}  // namespace
}  // namespace baton::faults
