// The log reader. No fuzzer guesses a checksum, so the input is a recipe for frames, which get
// valid ones, and for damage to the files afterwards.

#include <map>
#include <vector>

#include "base/coding.h"
#include "base/error.h"
#include "tests/support/fake_disk.h"
#include "txn/commit/commit_record.h"
#include "wal/reader.h"

namespace baton::wal {
namespace {

constexpr LogId kFuzzedLog = 7;

std::map<std::uint64_t, std::string> FollowRecipe(Decoder& recipe) {
  std::map<std::uint64_t, std::string> segments;
  Place place{1, 0};
  Position next = 0;
  Position durable = 0;
  while (!recipe.done() && place.segment < 5) {
    std::string& file = segments[place.segment];
    const unsigned step = recipe.Fixed<std::uint8_t>();
    file.resize(kSegmentBytesMin);
    if (step >= 0xf0) {
      // Leaves the segment early: perhaps cut short, and perhaps for a later one.
      if ((step & 1) != 0) file.resize(recipe.Varint() % kSegmentBytesMin);
      place = {place.segment + 1 + (step >> 1 & 1), 0};
      continue;
    }
    FrameHeader header{.flags = step & 7,
                       .segment = place.segment,
                       .offset = static_cast<std::uint32_t>(place.offset),
                       .segment_bytes = kSegmentBytesMin,
                       .start = next,
                       .durable = durable};
    if ((step & 8) != 0) header.start += recipe.Varint();
    if ((step & 16) != 0) header.durable ^= recipe.Varint();
    const std::string_view payload = recipe.String().substr(0, kBlockBytes - sizeof header);
    header.payload_bytes = payload.size();
    payload.copy(&file[place.offset + sizeof header], payload.size());
    FinishFrame(&file[place.offset], header, kFuzzedLog);
    if ((step & 32) != 0) file[place.offset + recipe.Fixed<std::uint8_t>()] ^= 1;

    next = header.start + payload.size();
    if ((header.flags & FrameHeader::kLast) != 0) durable = next;
    place.offset += kBlockBytes;
    if (place.offset == kSegmentBytesMin) place = {place.segment + 1, 0};
  }
  return segments;
}

void FuzzLog(std::string_view input) {
  Decoder recipe(input);
  const Position from = recipe.Varint();
  FakeDisk disk;
  const Location log{&disk, "/wal", kFuzzedLog};
  BATON_CHECK(disk.CreateDirectory(log.directory).ok());
  for (const auto& [number, bytes] : FollowRecipe(recipe)) {
    BATON_CHECK(
        (*disk.Create(log.PathOf(number), FileSystem::Access::kBytes))->WriteAt(0, bytes).ok());
  }

  std::vector<Position> seen;
  const RecordVisitor visit = [&](std::string_view record, Position end) {
    BATON_CHECK(end > (seen.empty() ? from : seen.back()));
    seen.push_back(end);
    return CommitReader(record).Check();
  };
  const Result<LogState> strict = Replay(log, from, visit);
  BATON_CHECK(strict.ok() ? strict->end >= from : strict.status().code() == Code::kCorruption);

  // A survey finds damage exactly when a replay refuses, and agrees with it up to there.
  const std::vector<Position> replayed = std::exchange(seen, {});
  bool damaged = false;
  BATON_CHECK(Survey(log, from, visit, [&damaged](const Status&, bool) { damaged = true; }).ok());
  BATON_CHECK(damaged != strict.ok());
  BATON_CHECK(std::ranges::mismatch(replayed, seen).in1 == replayed.end());
}

}  // namespace
}  // namespace baton::wal

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  baton::wal::FuzzLog({reinterpret_cast<const char*>(data), size});
  return 0;
}
