// Flips one bit of a data directory at a time. The engine must start with the right data, or refuse
// and say where the damage is.

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <map>

#include "base/coding.h"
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

std::string Contents(const Remains& remains, const Path& file) {
  return Must(remains.disk->AfterKill()->Read(file));
}

Path CurrentManifest(const Remains& remains) {
  for (const auto& [file, bytes] : remains.disk->FileSizes()) {
    if (file.filename() != "CURRENT") continue;
    return file.parent_path() / Contents(remains, file).substr(0, bytes - 1);
  }
  return {};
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
    // Most flips do no harm, so a short sweep goes on until one has been refused.
    int flip = 0;
    for (; flip < (refusals > 0 ? flips : 50 * flips) && !HasFailure(); ++flip) {
      if (flip % 200 == 0) {
        intact = Used(sealed);
        files.clear();
        for (const auto& [file, bytes] : intact.disk->FileSizes()) {
          if (bytes > 0 && applies(file)) files.push_back(file);
        }
        ASSERT_FALSE(files.empty());
      }
      const Path& file = files[random_() % files.size()];
      const std::size_t offset = ChooseOffset(Contents(intact, file));
      if (!StartAfterFlip(intact, file, offset, random_() % 8).ok()) ++refusals;
    }
    fmt::print("{} of {} flips were refused, and the rest did no harm\n", refusals, flip);
    EXPECT_GT(refusals, 0);
  }

  // Checks the data if the engine starts, and the message if it refuses.
  Status StartAfterFlip(Remains remains, const Path& file, std::size_t offset, unsigned bit) {
    const std::string intact = Contents(remains, file);
    std::unique_ptr<FakeDisk> disk = remains.disk->AfterKill();
    disk->Damage(file, [&](std::string& bytes) {
      bytes[offset] = static_cast<char>(bytes[offset] ^ (1 << bit));
    });
    remains.story += fmt::format("\n  then a flip of bit {} of byte {} of {} in {}", bit, offset,
                                 intact.size(), file.native());
    remains.disk = std::move(disk);

    Life life(remains, random_);
    Status refusal = life.Start();
    if (refusal.ok()) return refusal;
    SCOPED_TRACE(refusal.ToString() + "\nafter " + remains.story);
    const std::string& message = refusal.message();
    // One digit for another is just what a newer server would have written.
    if (file.filename() == "FORMAT" && HasCode(refusal, Code::kInvalidArgument, "has format ")) {
      return refusal;
    }
    const std::string name = IsManifest(file) ? "MANIFEST" : file.filename();
    EXPECT_NE(message.find(name), std::string::npos) << "the file is not named";
    if (IsSegment(file)) {
      const std::string place = fmt::format("at byte {}", FrameAround(offset, intact));
      EXPECT_TRUE(message.ends_with(place)) << "expected " << place;
    }
    return refusal;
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

  Random random_{TestSeed()};
};

TEST_F(DamageSweep, SealedLog) { Sweep(400, true, IsSegment); }

TEST_F(DamageSweep, UnsealedLogLosesAtMostItsLastFlush) { Sweep(400, false, IsSegment); }

TEST_F(DamageSweep, Tables) { Sweep(400, true, IsTable); }

// RocksDB parses the footer and the properties before it checks them. The quick run reaches back to
// the properties' last bytes, which say how the others are laid out.
TEST_F(DamageSweep, EachBitAtTheEndOfATable) {
  const Remains intact = Used(true);
  std::map<Path, Path> one_in_each_folder;
  for (const auto& [file, bytes] : intact.disk->FileSizes()) {
    if (!IsTable(file) || bytes == 0) continue;
    // A compaction that was cut short may have left one that nothing reads.
    const bool is_history = file.parent_path().filename() == "history";
    if (is_history || !StartAfterFlip(intact, file, bytes - 1, 0).ok()) {
      one_in_each_folder[file.parent_path()] = file;
    }
  }
  ASSERT_EQ(one_in_each_folder.size(), 2) << "the tier and the history";

  int refusals = 0;
  for (const auto& [folder, file] : one_in_each_folder) {
    const std::size_t bits = 8 * Contents(intact, file).size();
    for (std::size_t bit = bits - std::min<std::size_t>(bits, TestRounds(8 * 112));
         bit < bits && !HasFailure(); bit += kStride) {
      if (!StartAfterFlip(intact, file, bit / 8, bit % 8).ok()) ++refusals;
    }
  }
  EXPECT_GT(refusals, 0);
}

// RocksDB takes a record that runs past the end of the file for a torn one, and opens what came
// before it without complaint.
TEST_F(DamageSweep, EachLengthInTheManifest) {
  constexpr std::size_t kLengthAt = 4;  // After a checksum, and before a byte for the type.
  constexpr std::size_t kHeaderBytes = 7;
  const Remains intact = Used(true);
  const Path manifest = CurrentManifest(intact);
  const std::string bytes = Contents(intact, manifest);
  ASSERT_LT(bytes.size(), 1U << 14) << "the flipped bit must reach past the end";

  int without_position = 0;
  for (std::size_t record = 0; record < bytes.size();) {
    const Status refusal = StartAfterFlip(intact, manifest, record + kLengthAt + 1, 6);
    if (HasCode(refusal, Code::kCorruption, "it has no position")) ++without_position;
    record += kHeaderBytes + Decoder(bytes.substr(record + kLengthAt)).Fixed<std::uint16_t>();
  }
  EXPECT_GT(without_position, 0);
}

TEST_F(DamageSweep, OtherFiles) {
  // The checkpoint's scratch file, if it is still there, is another name of a table.
  Sweep(400, true, [](const Path& file) {
    return !IsSegment(file) && !IsTable(file) && file.extension() != ".partial";
  });
}

}  // namespace
}  // namespace baton::faults
