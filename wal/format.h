#pragma once

// The log on disk. docs/storage.md has the byte layouts.
//
// The log is an endless stream of records, and a Position is an offset in it. A flush stores the
// next stretch of whole records as a frame, or as several if it is long or reaches the end of a
// segment file. Frames start on block boundaries, so a flush never rewrites a synced block.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/file_system.h"
#include "base/units.h"
#include "baton/types.h"

namespace baton::wal {

// A record is its payload's length, then the payload.
using RecordHeader = std::uint32_t;
// In the header: the space was reserved by a commit that then failed.
inline constexpr RecordHeader kSkipFlag = 1U << 31;
inline constexpr std::uint64_t kRecordBytesMax = 512 * kMiB;

// More than a run can have reserved beyond its last sync. The next run starts this far ahead, so a
// version that a client saw, even provisionally, never names another commit.
inline constexpr Position kRestartGap = kGiB;

// A history that is restored or salvaged replaces one whose end is unknown. It starts this far
// beyond the last position that is known, which is more than most logs ever reach. Five hundred
// such jumps stay below 2^53, past which clients in JavaScript would round versions.
inline constexpr Position kRestoreGap = Position{1} << 44;

constexpr Position MillisecondsSince2025(UnixMillis time) {
  constexpr UnixMillis kStartOf2025 = 1'735'689'600'000;
  return static_cast<Position>(std::max<UnixMillis>(time - kStartOf2025, 0));
}

// The time counts too, so that two restores of one backup differ. That part reaches 2^52 in 2094.
constexpr Position StartOfRestored(Position known, UnixMillis time) {
  return std::max(known + kRestoreGap, MillisecondsSince2025(time) << 11);
}

// A history in memory alone knows nothing of the last, so only the clock keeps it from using a
// version again. This grows by 4 GiB a second, faster than any log, and stays below 2^63 until
// 2094. Until 2055 it also stays low enough for a backup of such a history to be restored.
constexpr Position StartInMemory(UnixMillis time) { return MillisecondsSince2025(time) << 22; }

inline constexpr std::uint64_t kFrameBytesMax = kMiB;
inline constexpr std::uint64_t kSegmentBytesMin = 64 * kKiB;
inline constexpr std::uint64_t kSegmentBytesMax = kGiB;

// Chosen at random for each data directory. It seeds the checksums, so neither another log's files
// nor a value that imitates a frame can pass for one of ours.
using LogId = std::uint64_t;

// Chosen at random each time a log is opened, so that two copies of one data directory can be told
// apart once they go their own ways. 0 in format 1.
using RunId = std::uint32_t;

struct FrameHeader {
  static constexpr std::uint32_t kMagic = 0x57544142;  // "BATW"
  static constexpr std::uint32_t kFirst = 1;           // Begins a flush.
  static constexpr std::uint32_t kLast = 2;            // Ends a flush.
  static constexpr std::uint32_t kResume = 4;          // Begins a run: positions jump to `start`.
  // In a cluster: the flush holds an EntryBatch. `start` then only orders its frames, and `durable`
  // is where the log ends with it.
  static constexpr std::uint32_t kEntries = 8;

  std::uint64_t checksum = 0;  // Of the rest of the header and the payload.
  std::uint32_t magic = kMagic;
  std::uint32_t flags = 0;
  // Where the frame belongs. What a recycled segment held before names another segment.
  std::uint64_t segment = 0;
  std::uint32_t offset = 0;
  std::uint32_t segment_bytes = 0;
  Position start = 0;
  Position durable = 0;  // All before this had been synced when the frame was written.
  std::uint32_t payload_bytes = 0;
  RunId run = 0;
};

static_assert(sizeof(FrameHeader) == 56);

struct Frame {
  FrameHeader header;
  std::string_view payload;

  bool has(std::uint32_t flag) const { return (header.flags & flag) != 0; }
  Position end() const { return header.start + payload.size(); }
};

constexpr std::uint64_t PaddedFrameBytes(std::uint64_t payload_bytes) {
  return (sizeof(FrameHeader) + payload_bytes + kBlockBytes - 1) / kBlockBytes * kBlockBytes;
}

// Completes the frame in `buffer`, whose payload is already in place, and returns its blocks.
std::string_view FinishFrame(char* buffer, FrameHeader header, LogId log);

// The frame that starts `bytes`, if it is whole and valid, and belongs at that offset of that
// segment.
std::optional<Frame> ParseFrame(std::string_view bytes, std::uint64_t segment, std::uint64_t offset,
                                LogId log);

std::string SegmentName(std::uint64_t segment);
std::optional<std::uint64_t> ParseSegmentName(std::string_view name);

}  // namespace baton::wal
